//! Writes a sweep to an archive, and reads one in. Estimates are not in it: they are made again.

use crate::run::new_job;
use crate::sweep::assessed;
use crate::{Engine, Error, Result};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use model::archive::{self, Checked, ChunkLine, Header, PointLine, Stamp};
use model::input::InputError;
use model::job::{Job, State, Sweep};
use model::limits;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

/// The variants that are in memory at once.
const BATCH: usize = 4000;

pub enum Imported {
    New(Job),
    AlreadyThere(Job),
}

fn write_line(out: &mut impl Write, line: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *out, line)
        .map_err(io::Error::from)
        .and_then(|()| out.write_all(b"\n"))
        .map_err(unwritable)
}

fn unwritable(source: io::Error) -> Error {
    lab::Error::Io { action: "write the archive".to_owned(), source }.into()
}

struct Lines<'a, R> {
    reader: BufReader<MultiGzDecoder<R>>,
    file: &'a str,
    number: usize,
}

impl<R: Read> Lines<'_, R> {
    fn refuse(&self, message: String) -> Error {
        InputError::new(message).at(self.file, None).into()
    }

    fn check(&self, checked: Checked) -> Result<()> {
        checked.map_err(|fault| {
            self.refuse(format!(
                "the archive is damaged at line {}: {fault}; nothing was imported",
                self.number
            ))
        })
    }

    fn text(&mut self) -> Result<Vec<u8>, String> {
        let mut line = Vec::new();
        self.number += 1;
        match (&mut self.reader).take(limits::ARCHIVE_LINE.0 + 1).read_until(b'\n', &mut line) {
            Ok(read) if read as u64 > limits::ARCHIVE_LINE.0 => {
                Err(format!("it is past the limit of {}", limits::ARCHIVE_LINE))
            }
            Ok(_) => Ok(line),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err("the file is cut short".to_owned())
            }
            Err(error) => Err(error.to_string()),
        }
    }

    fn parse<T: DeserializeOwned>(&self, text: Result<Vec<u8>, String>) -> Result<T> {
        let text = text.and_then(|text| {
            if text.is_empty() { Err("the file is cut short".to_owned()) } else { Ok(text) }
        });
        let line =
            text.and_then(|text| serde_json::from_slice(&text).map_err(|error| error.to_string()));
        line.map_err(|fault| self.check(Err(fault)).unwrap_err())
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
            _ => self.parse(text),
        }
    }

    /// Only at the end does gzip check its sum.
    fn end(mut self) -> Result<()> {
        let rest = self.text();
        self.check(rest.and_then(|rest| {
            if rest.is_empty() { Ok(()) } else { Err("it goes on past its last point".to_owned()) }
        }))
    }
}

impl Engine {
    pub async fn archive(&self, id: &str, out: impl Write) -> Result<()> {
        let (job, sweep) = self.sweep(id).await?;
        let Some(finished_at) = job.finished_at.filter(|_| job.state == State::Done) else {
            return Err(Error::Refused(format!(
                "sweep {} is {}, and only one that is done can be archived",
                job.id, job.state
            )));
        };
        let mut out = BufWriter::new(GzEncoder::new(out, Compression::default()));
        let chunks = self.store.chunks(job.key).await?;
        let header = Header {
            stamp: Stamp { format: archive::FORMAT.to_owned(), archive_version: archive::VERSION },
            id: job.id,
            created_at: job.created_at,
            finished_at,
            chunks: chunks.len() as u32,
            sweep: Sweep { slurm: None, ..sweep },
        };
        write_line(&mut out, &header)?;
        for (number, _) in chunks {
            write_line(&mut out, &self.store.chunk_line(job.key, number).await?)?;
        }
        let sweep = &header.sweep;
        let step = (BATCH / header.sweep.builds.len()).max(1);
        for start in (0..sweep.points).step_by(step) {
            let lines = self
                .point_lines(job.key, sweep, start..sweep.points.min(start + step as u32))
                .await?;
            lines.iter().try_for_each(|line| write_line(&mut out, line))?;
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
        for build in 0..sweep.builds.len() {
            let stored = self.store.variants(key, sweep, build, points.clone()).await?;
            if stored.len() != points.len() {
                return Err(Error::Refused("the sweep was deleted while it was read".to_owned()));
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
                        particulars: Vec::new(),
                    });
                }
                lines[place].variants.push(stored.variant);
                lines[place].particulars.extend(stored.particulars);
            }
        }
        Ok(lines)
    }

    /// `file` names the source in messages.
    pub async fn import(&self, file: &str, source: impl Read) -> Result<Imported> {
        let mut lines =
            Lines { reader: BufReader::new(MultiGzDecoder::new(source)), file, number: 0 };
        let mut header = lines.header()?;
        lines.check(header.check())?;
        header.sweep.imported = true;
        header.sweep.slurm = None;
        let sweep = &header.sweep;
        let Some(mut import) = self.store.begin_import(&header, &new_job(sweep, None)).await?
        else {
            let job = self.job(&header.id).await?;
            return match (&job.created_at, job.variants) == (&header.created_at, sweep.variants()) {
                true => Ok(Imported::AlreadyThere(job)),
                false => Err(lines.refuse(format!(
                    "another job has the id {}; import this one into another database",
                    job.id
                ))),
            };
        };
        let mut first = None;
        let mut chunks = HashSet::new();
        for _ in 0..header.chunks {
            let line: ChunkLine = lines.next()?;
            lines.check(line.check(first.get_or_insert_with(|| line.host.clone())))?;
            lines.check(if chunks.insert(line.number) {
                Ok(())
            } else {
                Err("a chunk is doubled".to_owned())
            })?;
            import.add_chunk(&line).await?;
        }
        for number in 0..sweep.points {
            let line: PointLine = lines.next()?;
            lines.check(line.check(number, sweep))?;
            lines.check(if chunks.contains(&line.chunk) {
                Ok(())
            } else {
                Err("a point has no chunk".to_owned())
            })?;
            let mut variants = assessed(sweep, line.variants.iter());
            variants
                .iter_mut()
                .zip(&line.particulars)
                .for_each(|(variant, particulars)| variant.particulars = Some(particulars));
            import.add_point(&line, &variants).await?;
        }
        lines.end()?;
        import.finish().await?;
        // Whoever reads a sweep first judges its curves, so being stopped here loses nothing.
        self.results(&header.id).await?;
        Ok(Imported::New(self.job(&header.id).await?))
    }
}
