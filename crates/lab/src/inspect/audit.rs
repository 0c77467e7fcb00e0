//! Reads the protections out of anyone's ELF file or archive. Nothing in it is ever run.

use super::headers::{Headers, damaged};
use super::image::{Function, Image, is_fortified};
use super::{ObjectFile, marks, protection, stack};
use crate::cores;
use crate::workshop::Built;
use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use model::protection::audit::{AuditedFile, AuditedFunction, Cet, FileType, FrameSizes};
use model::units::{Bytes, PAGE, counted};
use object::read::archive::ArchiveFile;
use std::path::Path;

const MOST_BYTES: Bytes = Bytes(1 << 30);

/// Compilers probe from a page of locals on. Saved registers and the red zone come on top of those.
const NEEDS_PROBES: Bytes = Bytes(PAGE.0 + 256);

pub fn file(path: &Path, name: &str) -> Built<AuditedFile> {
    let unreadable = |error: std::io::Error| format!("it cannot be read: {error}");
    match path.metadata().map_err(unreadable)? {
        about if about.is_dir() => Err("it is a folder; name the files in it".to_owned()),
        about if !about.is_file() => Err("it is not a regular file".to_owned()),
        about if about.len() == 0 => Err("it is empty".to_owned()),
        about if about.len() > MOST_BYTES.0 => {
            Err(format!("it is larger than {MOST_BYTES}, which is the limit"))
        }
        _ => contents(&std::fs::read(path).map_err(unreadable)?, name),
    }
}

pub fn contents(bytes: &[u8], name: &str) -> Built<AuditedFile> {
    let mut file = match bytes {
        _ if bytes.starts_with(&object::archive::THIN_MAGIC) => {
            Err("it is a thin archive; name the objects that it lists".to_owned())
        }
        _ if bytes.starts_with(&object::archive::MAGIC) => archive(bytes),
        _ => elf(bytes),
    }?;
    let guarded = file.functions.iter().filter(|function| function.canary).count();
    file.guarded_pct =
        (!file.functions.is_empty()).then(|| 100.0 * guarded as f64 / file.functions.len() as f64);
    file.frame_sizes = FrameSizes::of(&file.functions);
    Ok(AuditedFile { path: name.to_owned(), ..file })
}

fn elf(bytes: &[u8]) -> Built<AuditedFile> {
    let headers = Headers::read(bytes)?;
    let is_linked = headers.file_type != FileType::Object;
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
        canary: None,
        fortified: 0,
        fortifiable: 0,
        guarded_pct: None,
        frame_sizes: Vec::new(),
        notes: Vec::new(),
        functions: Vec::new(),
    };
    let is_known =
        if is_linked { read_image(bytes, &mut file) } else { read_object(bytes, &mut file) }?;
    let has_canary = file.functions.iter().any(|function| function.canary);
    file.canary = (is_known || has_canary).then_some(has_canary);
    if !is_known {
        file.notes.push(
            "Most of its code has neither symbols nor unwind tables, so its functions are unknown."
                .to_owned(),
        );
    }
    Ok(file)
}

/// False if most of the code lies in no function that was found.
fn read_image(bytes: &[u8], file: &mut AuditedFile) -> Built<bool> {
    let image = Image::parse(bytes)?;
    let read = |function: &&Function<'_>| {
        let code = image.decode(function);
        let calls =
            Vec::from_iter(code.iter().filter_map(|call| is_fortified(image.callee(call)?)));
        let name = function.name.map_or_else(|| format!("{:#x}", function.address), str::to_owned);
        let judged = || judge(name, &code, image.bitness, image.has_canary(&code));
        (calls, (!function.is_part).then(judged))
    };
    // One large library can hold more code than all the other files together.
    let functions = Vec::from_iter(image.own_functions());
    let batches = Vec::from_iter(functions.chunks(4096));
    for (calls, judged) in
        cores::map(&batches, |batch| Vec::from_iter(batch.iter().map(read))).into_iter().flatten()
    {
        count_calls(calls, file);
        file.functions.extend(judged);
    }
    Ok(image.is_mostly_known())
}

fn read_object(bytes: &[u8], file: &mut AuditedFile) -> Built<bool> {
    let object = ObjectFile::read(bytes).map_err(damaged)?;
    let mut known_bytes = 0;
    for function in object.functions().filter(|function| !function.bytes.is_empty()) {
        known_bytes += function.bytes.len() as u64;
        let names = || function.references.iter().map(|reference| reference.name.as_str());
        count_calls(names().filter_map(is_fortified), file);
        if !function.name.contains(".cold") && !function.name.starts_with("__x86.get_pc_thunk") {
            let code = function.decode(object.bitness);
            let canary = code.iter().any(marks::reads_guard)
                || names().any(|name| {
                    protection::is_guard_variable(name) || name.starts_with("__stack_chk_fail")
                });
            file.functions.push(judge(function.name.to_owned(), &code, object.bitness, canary));
        }
    }
    if object.awaits_lto {
        return Err(
            "it was compiled with -flto, and holds no machine code until it is linked".to_owned()
        );
    }
    Ok(2 * known_bytes >= object.code_bytes)
}

fn count_calls(fortifiable: impl IntoIterator<Item = bool>, file: &mut AuditedFile) {
    for is_checked in fortifiable {
        file.fortifiable += 1;
        file.fortified += u32::from(is_checked);
    }
}

fn judge(name: String, code: &[Instruction], bitness: u32, canary: bool) -> AuditedFunction {
    let stack = stack::trace(code, bitness);
    let is_followed = stack.sites.as_ref().is_some_and(Vec::is_empty);
    let grows = !is_followed && grows_at_run_time(code);
    // 32-bit code that realigns its stack restores it from memory, when its frame is done with.
    let is_fixed = is_followed || bitness == 32 && !grows;
    let is_probed = stack.probes > 0 || !stack.probe_instructions.is_empty();
    AuditedFunction {
        name,
        member: None,
        canary,
        frame_bytes: is_fixed.then_some(stack.bytes),
        probes: is_fixed.then_some(stack.probes),
        lacks_probes: (grows || stack.bytes > NEEDS_PROBES) && !is_probed,
    }
}

/// GCC subtracts a register from the stack pointer, and Clang does so in a copy.
fn grows_at_run_time(code: &[Instruction]) -> bool {
    let takes_from = |register: Register, i: &Instruction| {
        i.mnemonic() == Mnemonic::Sub
            && i.op0_register() == register
            && i.op1_kind() == OpKind::Register
    };
    code.iter().enumerate().filter(|(_, i)| stack::is_sp(i.op0_register())).any(|(index, i)| {
        takes_from(i.op0_register(), i)
            || i.mnemonic() == Mnemonic::Mov
                && code[index.saturating_sub(12)..index]
                    .iter()
                    .any(|before| takes_from(i.op1_register(), before))
    })
}

/// A link takes the weakest marks of its objects, and so does this.
fn archive(bytes: &[u8]) -> Built<AuditedFile> {
    let mut whole: Option<AuditedFile> = None;
    let mut skipped: Vec<String> = Vec::new();
    for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
        let member = member.map_err(damaged)?;
        let name = String::from_utf8_lossy(member.name());
        let mut part = match elf(member.data(bytes).map_err(damaged)?) {
            Ok(part) => part,
            Err(why) => {
                skipped.push(format!("{name}: {why}"));
                continue;
            }
        };
        part.functions.iter_mut().for_each(|function| function.member = Some(name.to_string()));
        let Some(whole) = &mut whole else {
            whole = Some(AuditedFile { file_type: FileType::Archive, ..part });
            continue;
        };
        whole.nx &= part.nx;
        whole.cet =
            Cet { ibt: whole.cet.ibt && part.cet.ibt, shstk: whole.cet.shstk && part.cet.shstk };
        whole.canary = [whole.canary, part.canary]
            .into_iter()
            .find(|&canary| canary == Some(true))
            .unwrap_or(whole.canary.and(part.canary));
        whole.fortified += part.fortified;
        whole.fortifiable += part.fortifiable;
        whole.functions.append(&mut part.functions);
    }
    let first = skipped.first().map(|first| format!(" ({first})")).unwrap_or_default();
    let mut whole =
        whole.ok_or_else(|| format!("the archive holds no object that can be read{first}"))?;
    if !skipped.is_empty() {
        whole
            .notes
            .push(format!("{} could not be read{first}.", counted(skipped.len() as u64, "member")));
    }
    Ok(whole)
}
