//! Writes a sweep to an archive, and reads one in. Estimates are not in it: they are made again.

use crate::engine::Problem;
use crate::subject::with_estimates;
use crate::sweep::plan::new_job;
use crate::sweep::privacy;
use crate::threads::wait;
use crate::{Engine, Error, Result, blocking};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use model::input::InputError;
use model::jobs::{Job, State};
use model::limits;
use model::sweep::archive::{ChunkLine, Damage, Header, PointLine, Stamp, require};
use model::sweep::redact::Redactor;
use model::sweep::{Sweep, archive};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::mem::take;

/// The variants that are in memory at once.
const BATCH: usize = 4000;

pub enum Imported {
    New(Job),
    AlreadyThere(Job),
}

fn write_line(out: &mut impl Write, line: &impl Serialize, redactor: &Redactor) -> Result<()> {
    let json = serde_json::to_string(line).map_err(|error| unwritable(error.into()))?;
    writeln!(out, "{}", redactor.json(&json)).map_err(unwritable)
}

fn unwritable(source: io::Error) -> Error {
    lab::Error::Io { action: "write the archive".to_owned(), source }.into()
}

struct Lines<R> {
    reader: BufReader<MultiGzDecoder<R>>,
    file: String,
    number: usize,
    /// An older archive may hold credentials, which must not be stored.
    redactor: Redactor,
}

impl<R: Read> Lines<R> {
    fn refuse(&self, message: String) -> Error {
        InputError::new(message).at(&self.file, None).into()
    }

    /// Reports any damage with the number of the line that was read last.
    fn check<T>(&self, checked: Result<T, Damage>) -> Result<T> {
        checked.map_err(|damage| {
            self.refuse(format!(
                "the archive is damaged at line {}: {damage}; nothing was imported",
                self.number
            ))
        })
    }

    /// The next line that is not blank. It is empty at the end of the file.
    fn text(&mut self) -> Result<Vec<u8>, Damage> {
        loop {
            let line = self.line()?;
            if line.is_empty() || !line.trim_ascii().is_empty() {
                return Ok(line);
            }
        }
    }

    fn line(&mut self) -> Result<Vec<u8>, Damage> {
        let mut line = Vec::new();
        self.number += 1;
        match (&mut self.reader).take(limits::ARCHIVE_LINE.0 + 1).read_until(b'\n', &mut line) {
            Ok(read) if read as u64 > limits::ARCHIVE_LINE.0 => Err(Damage::LongLine),
            Ok(_) => Ok(line),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(Damage::CutShort),
            Err(error) => Err(Damage::Gzip(error)),
        }
    }

    fn parse<T: DeserializeOwned>(&self, text: Result<Vec<u8>, Damage>) -> Result<T> {
        self.check(text.and_then(|text| {
            require(!text.is_empty(), Damage::CutShort)?;
            Ok(serde_json::from_str(&self.redactor.json(as_str(&text)?))?)
        }))
    }

    fn next<T: DeserializeOwned>(&mut self) -> Result<T> {
        let text = self.text();
        self.parse(text)
    }

    fn header(&mut self) -> Result<Header> {
        let text = self.text();
        let stamp = text.as_ref().ok().and_then(|text| serde_json::from_slice::<Stamp>(text).ok());
        match stamp.filter(|stamp| stamp.format == archive::FORMAT) {
            Some(stamp) if stamp.archive_version > archive::VERSION => Err(self.refuse(format!(
                "a newer coalmine wrote this archive, in version {}; upgrade to import it",
                stamp.archive_version
            ))),
            None if text.is_ok() || self.reader.get_ref().header().is_none() => Err(self.refuse(
                "this is not a coalmine archive; make one with `coalmine export ID --archive FILE`, and leave it compressed".to_owned(),
            )),
            _ => {
                let text = self.check(text)?;
                let header: Header = self.check(as_str(&text).and_then(|json| Ok(serde_json::from_str(json)?)))?;
                self.redactor = privacy::for_showing(&header.sweep);
                self.parse(Ok(text))
            }
        }
    }

    /// Reads to the end, since only there does gzip check its sum.
    fn end(&mut self) -> Result<()> {
        let rest = self.text();
        self.check(rest.and_then(|rest| require(rest.is_empty(), Damage::TrailingLines)))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the sweep was deleted while it was read")]
struct Deleted;

impl Engine {
    pub async fn archive(&self, id: &str, out: impl Write) -> Result<()> {
        let (job, sweep) = self.sweep(id).await?;
        let (State::Done, Some(finished_at)) = (job.state, job.finished_at.clone()) else {
            return Err(Problem::CannotBeArchived(job.state).of(&job));
        };
        let mut out = BufWriter::new(GzEncoder::new(out, Compression::default()));
        let chunks = self.store.chunks(job.key).await?;
        let redactor = privacy::for_sharing(&sweep);
        let header = Header {
            stamp: Stamp { format: archive::FORMAT.to_owned(), archive_version: archive::VERSION },
            id: job.id,
            created_at: job.created_at,
            finished_at,
            chunks: chunks.len() as u32,
            sweep: Sweep { slurm: None, ..sweep },
        };
        write_line(&mut out, &header, &redactor)?;
        for (number, _) in chunks {
            write_line(&mut out, &self.store.chunk_line(job.key, number).await?, &redactor)?;
        }
        let sweep = &header.sweep;
        let step = (BATCH / header.sweep.builds.len()).max(1);
        for start in (0..sweep.points).step_by(step) {
            let lines = self
                .point_lines(job.key, sweep, start..sweep.points.min(start + step as u32))
                .await?;
            lines.iter().try_for_each(|line| write_line(&mut out, line, &redactor))?;
        }
        out.into_inner()
            .map_err(io::IntoInnerError::into_error)
            .and_then(GzEncoder::finish)
            .map(drop)
            .map_err(unwritable)
    }

    async fn point_lines(
        &self,
        key: i64,
        sweep: &Sweep,
        points: std::ops::Range<u32>,
    ) -> Result<Vec<PointLine>> {
        let mut lines: Vec<PointLine> = Vec::new();
        for build in sweep.builds.indices() {
            let stored = self.store.variants(key, sweep, build, points.clone()).await?;
            if stored.len() != points.len() {
                return Err(Error::refused(Deleted));
            }
            for (place, stored) in stored.into_iter().enumerate() {
                if build == 0 {
                    let number = stored.variant.point;
                    let chunk = stored.chunk;
                    let params = stored.params;
                    lines.push(PointLine {
                        number,
                        chunk,
                        params,
                        variants: Vec::new(),
                        details: Vec::new(),
                    });
                }
                lines[place].variants.push(stored.variant);
                lines[place].details.extend(stored.details);
            }
        }
        Ok(lines)
    }

    /// `file` names the source in messages.
    pub async fn import(&self, file: &str, source: impl Read + Send + 'static) -> Result<Imported> {
        let engine = self.clone();
        let file = file.to_owned();
        blocking(move || {
            engine.read_in(Lines {
                reader: BufReader::new(MultiGzDecoder::new(source)),
                file,
                number: 0,
                redactor: Redactor::default(),
            })
        })
        .await
    }

    fn read_in(&self, mut lines: Lines<impl Read>) -> Result<Imported> {
        let mut header = lines.header()?;
        lines.check(header.check())?;
        header.sweep.imported = true;
        header.sweep.slurm = None;
        if wait(self.store.job(&header.id))?.is_none() && self.store_lines(&header, &mut lines)? {
            // The first reader would conclude it too, so being stopped here loses nothing.
            self.conclusions(&wait(self.job(&header.id))?, &header.sweep)?;
            return Ok(Imported::New(wait(self.job(&header.id))?));
        }
        let job = wait(self.job(&header.id))?;
        if job.created_at == header.created_at && job.variants == header.sweep.variants() {
            Ok(Imported::AlreadyThere(job))
        } else {
            Err(lines.refuse(format!(
                "another job has the id {}; import this one into another database",
                job.id
            )))
        }
    }

    /// It gives false if another process has stored a job with this id meanwhile.
    fn store_lines(&self, header: &Header, lines: &mut Lines<impl Read>) -> Result<bool> {
        let sweep = &header.sweep;
        let mut import = wait(self.store.begin_import())?;
        let mut first_host = None;
        let mut chunks = HashSet::new();
        for _ in 0..header.chunks {
            let line: ChunkLine = lines.next()?;
            lines.check(line.check(first_host.get_or_insert_with(|| line.host.clone())))?;
            lines.check(require(chunks.insert(line.number), Damage::DoubledChunk))?;
            wait(import.add_chunk(&line))?;
        }
        for number in 0..sweep.points {
            let mut line: PointLine = lines.next()?;
            lines.check(line.check(number, sweep))?;
            lines.check(require(chunks.contains(&line.chunk), Damage::NoChunk))?;
            let variants = with_estimates(sweep, take(&mut line.variants), take(&mut line.details));
            wait(import.add_point(&line, &variants))?;
        }
        lines.end()?;
        Ok(wait(import.finish(header, &new_job(sweep)))?)
    }
}

/// Lines are parsed only as text, since parsing bytes too would compile each type's parser twice.
fn as_str(line: &[u8]) -> Result<&str, Damage> {
    str::from_utf8(line).map_err(|error| Damage::Json(serde::de::Error::custom(error)))
}
