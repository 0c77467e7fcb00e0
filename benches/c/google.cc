// Times two copies of each subject with Google Benchmark's defaults. `subjects.h` lists them.
#include <benchmark/benchmark.h>

#define SUBJECT(name)                                                                              \
    extern "C" void name(void);                                                                    \
    static void time_##name(benchmark::State &state) {                                             \
        for (auto _ : state)                                                                       \
            name();                                                                                \
    }                                                                                              \
    BENCHMARK(time_##name);

#include "subjects.h"

BENCHMARK_MAIN();
