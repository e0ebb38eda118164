//! The default [`LogReader`], over [`Store::read_events`].

use std::{fmt, sync::Arc, vec};

use approval_core::{Event, EventKind, Header, RequestId, Seq, State, Strictness, Timestamp};

use crate::{Error, Format, LogLocation, LogReader, Store, format::KindSet};

const PAGE_SIZE: usize = 1024;

pub(crate) struct PagedReader<S: ?Sized> {
    store: Arc<S>,
    header: Header,
    kinds: KindSet,
    state: State,
    last_time: Option<Timestamp>,
    page: vec::IntoIter<Event>,
    has_failed: bool,
}

impl<S: Store + ?Sized> PagedReader<S> {
    pub fn new(store: Arc<S>, header: Header, kinds: &[EventKind]) -> Self {
        Self {
            store,
            kinds: KindSet::of(kinds.iter().copied()),
            state: State::new(&header, Strictness::Strict),
            header,
            last_time: None,
            page: Vec::new().into_iter(),
            has_failed: false,
        }
    }

    fn read_next(&mut self) -> Result<Option<Event>, Error> {
        loop {
            if self.page.len() == 0 {
                let from = Seq(self.state.events());
                self.page = self.store.read_events(&self.header.id, from, PAGE_SIZE)?.into_iter();
            }
            let Some(event) = self.page.next() else { return Ok(None) };
            self.state.apply(&event)?;
            self.last_time = Some(event.time);
            if self.kinds.has(event.payload.kind()) {
                return Ok(Some(event));
            }
        }
    }
}

impl<S: Store + ?Sized> Iterator for PagedReader<S> {
    type Item = Result<Event, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        self.read_next().inspect_err(|_| self.has_failed = true).transpose()
    }
}

impl<S: Store + ?Sized> LogReader for PagedReader<S> {
    fn location(&self) -> LogLocation {
        self.store.locate_log(&self.header.id)
    }

    fn header(&self) -> &Header {
        &self.header
    }

    fn format(&self) -> Format {
        Format::Countersign
    }

    fn state(&self) -> &State {
        &self.state
    }

    fn last_time(&self) -> Option<Timestamp> {
        self.last_time
    }

    fn is_live(&self) -> Result<bool, Error> {
        self.store.is_live(&self.header.id)
    }

    fn is_request_alive(&self, request: &RequestId) -> Result<bool, Error> {
        self.store.is_request_alive(&self.header.id, request)
    }
}

impl<S: ?Sized> fmt::Debug for PagedReader<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PagedReader").field("id", &self.header.id).finish_non_exhaustive()
    }
}
