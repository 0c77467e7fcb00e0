// Every page works without this. It adds live updates, previews and charts that answer.

import { startCharts } from "./charts.js";
import { startForms } from "./form.js";
import { startPage } from "./page.js";

startPage();
startForms();
startCharts();
