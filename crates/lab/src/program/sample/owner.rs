//! Decides whose time a sample is, in the same way on both sides.

use crate::program::code::Body;
use crate::program::sample::pair::Pair;
use crate::program::sample::stack::Frame;
use model::jobs::attribution::Place;

const ONE_SIDED: &str = "one side's functions";

impl Pair {
    /// Time in a library goes to the nearest of the program's functions that led there.
    pub(super) fn place<'a>(
        &'a self,
        side: usize,
        mut frames: impl Iterator<Item = Frame<'a>>,
    ) -> Place {
        let mut outside = None;
        let mut entered = None;
        let (binary, mut body, address) = loop {
            match frames.next() {
                // A thread stops after the instruction that took its time, which here is the call.
                Some(Frame::Own(_, body, address))
                    if address == body.address && !body.is_part && entered.is_none() =>
                {
                    entered = Some(body);
                }
                Some(Frame::Own(binary, body, address)) => break (binary, body, address),
                Some(Frame::Outside(name)) => _ = outside.get_or_insert(name),
                None => {
                    return entered.map_or_else(
                        || Place::Elsewhere(outside.unwrap_or("unknown code".to_owned())),
                        |body| self.place_of(body),
                    );
                }
            }
        };
        let mut callers = std::iter::from_fn(|| match frames.next()? {
            Frame::Own(binary, body, address) => Some((binary, body, address)),
            Frame::Outside(_) => None,
        });
        let mut next = None;
        // Just after a call, the time was that of the callee, or of whatever it jumped to.
        if let Some(callee) = self.callee(side, binary, body, address) {
            next = Some((binary, std::mem::replace(&mut body, callee), address));
        } else if outside.is_some() && self.jumps_only_on_the_other_side(side, body, address) {
            // On the other side this function has left the stack by then. If it was called through a
            // pointer, that side counts the time as its caller's, so this side must too.
            next = callers.next();
            if let Some((_, caller, _)) =
                next.filter(|(binary, caller, at)| self.callee(side, binary, caller, *at).is_none())
            {
                (body, next) = (caller, None);
            }
        }
        while self.folded.contains_key(body.definition())
            && let Some((binary, caller, at)) = next.take().or_else(|| callers.next())
        {
            let jumper = self
                .callee(side, binary, caller, at)
                .filter(|named| named.definition() != body.definition());
            match jumper {
                Some(jumper) if self.folded[body.definition()].contains(jumper.definition()) => {
                    (body, next) = (jumper, Some((binary, caller, at)));
                }
                None if self.is_folded(body.definition(), caller, at) => body = caller,
                _ => break,
            }
        }
        self.place_of(body)
    }

    fn place_of(&self, body: &Body) -> Place {
        self.index(body.definition())
            .map_or_else(|| Place::Elsewhere(ONE_SIDED.to_owned()), Place::Function)
    }

    fn jumps_only_on_the_other_side(&self, side: usize, body: &Body, returns_to: u64) -> bool {
        let call = body.call_before(returns_to);
        let Some(callee) = call.and_then(|call| call.callee.as_deref()) else { return false };
        let mut other_side = self.sides[1 - side].bodies(body.definition());
        !tail_calls(body, callee) && other_side.any(|body| tail_calls(body, callee))
    }
}

/// Whether a body ends by jumping to a function, or to its fortified form.
fn tail_calls(body: &Body, callee: &str) -> bool {
    body.summary.tail_calls.iter().any(|name| unfortified(name) == unfortified(callee))
}

fn unfortified(name: &str) -> &str {
    name.trim_start_matches('_').trim_end_matches("_chk")
}
