//! One binary's functions, each with its machine code and its debug information.

use machine_code::elf::Unreadable;
use machine_code::inspect::dwarf::{self, Definition, Subprogram};
use machine_code::inspect::functions::Function;
use machine_code::inspect::image::Image;
use machine_code::inspect::names;
use machine_code::x86::{Call, Summary, Unwinder, is_retpoline};
use model::jobs::explain::Line;
use object::{Object, ObjectSymbol, SymbolKind};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub struct Binary {
    /// Its path in the copy.
    pub name: String,
    pub bodies: Vec<Body>,
    /// The index of the body that each of [`symbols`] names.
    pub by_symbol: HashMap<(String, usize), usize>,
    pub unwinder: Unwinder,
    bytes: Vec<u8>,
}

/// The code under one symbol.
pub struct Body {
    pub symbol: String,
    pub address: u64,
    pub size: u64,
    pub is_own: bool,
    /// It is the cold part of another body.
    pub is_part: bool,
    /// Without debug information it holds only the symbol's name.
    pub described: Arc<Subprogram>,
    pub summary: Arc<Summary>,
    /// The compiler found it identical to this other function, and gave both that one's code.
    pub merged_into: Option<Original>,
}

pub struct Original {
    pub symbol: String,
    pub definition: Arc<Definition>,
}

impl Body {
    fn read(
        image: &Image<'_>,
        function: &Function<'_>,
        described: Option<&Arc<Subprogram>>,
    ) -> Self {
        let symbol = function.name.unwrap_or_default().to_owned();
        let summary = if function.is_own {
            let code = image.decode(function);
            code.summary(&image.callees, image.has_canary(&code))
        } else {
            Summary::default()
        };
        Self {
            address: function.address,
            size: function.bytes.len() as u64,
            is_own: function.is_own && !is_retpoline(&symbol),
            is_part: function.is_part,
            described: described.cloned().unwrap_or_else(|| without_debug_information(&symbol)),
            summary: Arc::new(summary),
            merged_into: None,
            symbol,
        }
    }

    pub fn definition(&self) -> &Arc<Definition> {
        &self.described.definition
    }

    /// The call that returns to an address.
    pub fn call_before(&self, address: u64) -> Option<&Call> {
        let calls = &self.summary.calls;
        calls.binary_search_by_key(&address, |call| call.returns_to).ok().map(|index| &calls[index])
    }

    /// The function whose source holds an instruction, and then each one that that is inlined into.
    pub fn inlined_at(&self, address: u64) -> impl Iterator<Item = &Arc<Definition>> {
        let around = self
            .described
            .inlined
            .iter()
            .rev()
            .filter(move |inlined| inlined.ranges.iter().any(|range| range.contains(&address)));
        around.map(|inlined| &inlined.callee).chain([self.definition()])
    }

    /// `symbols` all have this body's address. This picks the body's own name among them, and
    /// returns a body for each other function of its source that the compiler merged into it.
    fn split_merged(&mut self, symbols: &[String], without_code: &[Arc<Subprogram>]) -> Vec<Self> {
        if let Some(matching) = symbols.iter().find(|symbol| self.definition().has_symbol(symbol)) {
            self.symbol.clone_from(matching);
        }
        let mut merged = Vec::new();
        for symbol in symbols {
            let found = without_code.iter().find(|other| {
                other.source == self.described.source
                    && other.definition != *self.definition()
                    && other.definition.has_symbol(symbol)
                    && names::demangled(symbol) != names::demangled(&self.symbol)
            });
            merged.extend(found.map(|described| Self {
                symbol: symbol.clone(),
                described: described.clone(),
                summary: self.summary.clone(),
                merged_into: Some(Original {
                    symbol: self.symbol.clone(),
                    definition: self.definition().clone(),
                }),
                ..*self
            }));
        }
        merged
    }
}

fn without_debug_information(symbol: &str) -> Arc<Subprogram> {
    let definition = Definition { bare_name: names::demangled(symbol), ..Definition::default() };
    Arc::new(Subprogram { definition: Arc::new(definition), ..Subprogram::default() })
}

/// The symbols at each address that has several.
fn shared_addresses(file: &object::File<'_>) -> HashMap<u64, Vec<String>> {
    let mut all = HashMap::<u64, Vec<String>>::new();
    for ((symbol, _), address) in symbols(file) {
        all.entry(address).or_default().push(symbol);
    }
    all.retain(|_, symbols| symbols.len() > 1);
    all
}

/// The address of each function, by its name and by how many before it in the table have that name.
/// Both are the same in every link of a binary, wherever its functions are placed.
pub fn symbols<'a>(
    file: &'a object::File<'_>,
) -> impl Iterator<Item = ((String, usize), u64)> + 'a {
    let mut seen = HashMap::<&str, usize>::new();
    let functions =
        file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    functions.filter_map(move |symbol| {
        let name = symbol.name().ok().filter(|name| !is_retpoline(name))?;
        let earlier = seen.entry(name).and_modify(|count| *count += 1).or_default();
        Some(((name.to_owned(), *earlier), symbol.address()))
    })
}

impl Binary {
    pub fn read(name: &str, bytes: Vec<u8>, tree: &Path) -> Result<Self, Unreadable> {
        let image = Image::parse(&bytes)?;
        let shared = shared_addresses(&image.file);
        let debug = dwarf::subprograms(&image.file, tree, shared.values().flatten());
        let mut bodies: Vec<Body> = image
            .functions
            .iter()
            .map(|function| Body::read(&image, function, debug.by_address.get(&function.address)))
            .collect();
        let mut by_symbol = HashMap::new();
        for (symbol, address) in symbols(&image.file) {
            if let Ok(index) = bodies.binary_search_by_key(&address, |body| body.address) {
                by_symbol.insert(symbol, index);
            }
        }
        let mut merged = Vec::new();
        for body in bodies.iter_mut().filter(|body| body.is_own && !body.is_part) {
            if let Some(symbols) = shared.get(&body.address) {
                merged.extend(body.split_merged(symbols, &debug.without_code));
            }
        }
        bodies.extend(merged);
        let unwinder = Unwinder::of(&image.file);
        Ok(Self { name: name.to_owned(), bodies, by_symbol, unwinder, bytes })
    }

    /// The assembly of one of its bodies.
    pub fn listing(&self, body: &Body) -> Vec<Line> {
        let image = Image::parse(&self.bytes).expect("it was parsed before");
        let function = image.functions.iter().find(|function| function.address == body.address);
        image.decode(function.expect("the body was made from it")).listing(&image.callees)
    }
}
