//! Finds the protections of one file, in steps that threads can share.

use crate::elf::{ObjectFile, Unreadable};
use crate::inspect::fortify::is_fortified;
use crate::inspect::functions::Function;
use crate::inspect::headers::Headers;
use crate::inspect::image::Image;
use crate::x86::{self, Disassembly};
use model::jobs::audit::{AuditedFile, AuditedFunction, Cet, FileType};
use model::units::counted;
use object::read::archive::ArchiveFile;

/// A file whose headers have been read. If it is linked, its functions are still to be decoded.
pub struct Opened<'a> {
    pub file: AuditedFile,
    pub image: Option<Image<'a>>,
}

/// What some functions show.
#[derive(Default)]
pub struct Decoded {
    functions: Vec<AuditedFunction>,
    fortifiable: u32,
    fortified: u32,
    has_unnamed_calls: bool,
}

impl Decoded {
    pub fn add_to(self, file: &mut AuditedFile) {
        file.has_unnamed_calls |= self.has_unnamed_calls;
        file.fortifiable += self.fortifiable;
        file.fortified += self.fortified;
        if self.functions.iter().any(|function| function.canary) {
            file.canary = Some(true);
        }
        file.functions.extend(self.functions);
    }
}

pub fn open(bytes: &[u8]) -> Result<Opened<'_>, Unreadable> {
    match bytes {
        _ if bytes.starts_with(&object::archive::THIN_MAGIC) => Err(Unreadable::ThinArchive),
        _ if bytes.starts_with(&object::archive::MAGIC) => {
            Ok(Opened { file: archive(bytes)?, image: None })
        }
        _ => open_elf(bytes),
    }
}

fn open_elf(bytes: &[u8]) -> Result<Opened<'_>, Unreadable> {
    let headers = Headers::read(bytes)?;
    let is_linked = headers.file_type != FileType::Object;
    let image = is_linked.then(|| Image::parse(bytes)).transpose()?;
    let (decoded, is_mostly_known) = match &image {
        Some(image) => (Decoded::default(), image.is_mostly_known()),
        None => decode_object(bytes)?,
    };
    let unknown = "Code of its own has neither symbols nor unwind tables, so its functions are not all known.";
    let mut file = AuditedFile {
        path: String::new(),
        file_type: headers.file_type,
        bits: headers.bits,
        relro: is_linked.then_some(headers.relro),
        nx: headers.nx,
        pie: is_linked.then_some(headers.is_movable),
        rpath: headers.rpath,
        runpath: headers.runpath,
        cet: headers.cet,
        canary: is_mostly_known.then_some(false),
        fortified: 0,
        fortifiable: 0,
        has_unnamed_calls: headers.file_type == FileType::Executable
            && headers.is_static
            && image.as_ref().is_some_and(Image::is_stripped),
        guarded_pct: None,
        frame_sizes: Vec::new(),
        notes: if is_mostly_known { Vec::new() } else { vec![unknown.to_owned()] },
        functions: Vec::new(),
    };
    decoded.add_to(&mut file);
    Ok(Opened { file, image })
}

pub fn decode(image: &Image<'_>, functions: &[Function<'_>]) -> Decoded {
    let mut decoded = Decoded::default();
    for function in functions.iter().filter(|function| function.is_own) {
        let code = image.decode(function);
        let calls = image.calls(&code);
        decoded.fortifiable += calls.fortifiable;
        decoded.fortified += calls.fortified;
        decoded.has_unnamed_calls |= calls.has_unnamed;
        if !function.is_part {
            let name =
                function.name.map_or_else(|| format!("{:#x}", function.address), str::to_owned);
            decoded.functions.push(code.audit(name, calls.has_canary));
        }
    }
    decoded
}

/// Also tells whether most of the object's code lies in the functions that were found.
fn decode_object(bytes: &[u8]) -> Result<(Decoded, bool), Unreadable> {
    let object = ObjectFile::read(bytes)?;
    if object.awaits_lto {
        return Err(Unreadable::AwaitsLto);
    }
    let mut decoded = Decoded::default();
    let mut known_bytes = 0;
    for function in object.functions().filter(|function| !function.bytes.is_empty()) {
        known_bytes += function.bytes.len() as u64;
        let mut names = function.references.iter().map(|reference| reference.name.as_str());
        for is_checked in names.clone().filter_map(is_fortified) {
            decoded.fortifiable += 1;
            decoded.fortified += u32::from(is_checked);
        }
        if !function.name.contains(".cold") && !function.name.starts_with(x86::ADDRESS_THUNK) {
            let code = Disassembly::new(function.bytes, function.place.1, object.bitness);
            let canary = code.reads_guard()
                || names.any(|name| {
                    x86::is_guard_variable(name) || name.starts_with("__stack_chk_fail")
                });
            decoded.functions.push(code.audit(function.name.to_owned(), canary));
        }
    }
    Ok((decoded, 2 * known_bytes >= object.code_bytes))
}

fn archive_member(bytes: &[u8]) -> Result<AuditedFile, Unreadable> {
    let Opened { mut file, image } = open_elf(bytes)?;
    if let Some(image) = image {
        decode(&image, &image.functions).add_to(&mut file);
    }
    Ok(file)
}

/// A link takes the weakest marks of its objects, and so does this.
fn archive(bytes: &[u8]) -> Result<AuditedFile, Unreadable> {
    let mut whole: Option<AuditedFile> = None;
    let mut skipped: Vec<String> = Vec::new();
    for member in ArchiveFile::parse(bytes)?.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name());
        let mut part = match archive_member(member.data(bytes)?) {
            Ok(part) => part,
            Err(why) => {
                skipped.push(format!("{name}: {why}"));
                continue;
            }
        };
        for function in &mut part.functions {
            function.member = Some(name.to_string());
        }
        let Some(whole) = &mut whole else {
            whole = Some(AuditedFile { file_type: FileType::Archive, ..part });
            continue;
        };
        whole.nx &= part.nx;
        whole.cet =
            Cet { ibt: whole.cet.ibt && part.cet.ibt, shstk: whole.cet.shstk && part.cet.shstk };
        whole.canary = match (whole.canary, part.canary) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (Some(false), Some(false)) => Some(false),
            _ => None,
        };
        whole.has_unnamed_calls |= part.has_unnamed_calls;
        whole.fortified += part.fortified;
        whole.fortifiable += part.fortifiable;
        whole.functions.append(&mut part.functions);
    }
    let first = skipped.first().map(|first| format!(" ({first})")).unwrap_or_default();
    let mut whole = whole.ok_or_else(|| Unreadable::NoMembers(first.clone()))?;
    if !skipped.is_empty() {
        whole
            .notes
            .push(format!("{} could not be read{first}.", counted(skipped.len() as u64, "member")));
    }
    Ok(whole)
}
