//! A stream through serial and parallel stages.
//!
//! No thread ever waits for its turn. One that finds nothing to do goes back to the pool, where other work can use
//! it, and is called again when there is more. So a stage may itself use rayon.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use rayon::Scope;

use super::lock;
use crate::{Error, Result};

/// One a thread, and a few more so that a slow item does not leave the other threads idle at once.
pub fn usual_items() -> usize {
    rayon::current_num_threads() + 2
}

/// Runs a stream through three stages: `take` and `commit` one item at a time and in order, `work` in parallel.
///
/// An item is a reusable `S`, of which there are at most [`usual_items`]. `take` loads the next item into it, or
/// returns false at the end. Of several errors the first in order wins.
pub fn pipeline<S: Send>(
    state: impl Fn() -> S + Sync,
    take: impl FnMut(&mut S) -> Result<bool> + Send,
    work: impl Fn(&mut S) -> Result<()> + Sync,
    commit: impl FnMut(&mut S) -> Result<()> + Send,
) -> Result<()> {
    bounded_pipeline(usual_items(), state, take, work, commit)
}

/// As [`pipeline`], with at most `most_items` of `S`. One is made only when all the others are in use.
pub fn bounded_pipeline<S: Send>(
    most_items: usize,
    state: impl Fn() -> S + Sync,
    mut take: impl FnMut(&mut S) -> Result<bool> + Send,
    work: impl Fn(&mut S) -> Result<()> + Sync,
    mut commit: impl FnMut(&mut S) -> Result<()> + Send,
) -> Result<()> {
    let board = Board {
        take: Some(&mut take),
        commit: Some(&mut commit),
        items: VecDeque::new(),
        most_items: most_items.max(1),
        committed: 0,
        spare: Vec::new(),
        absent_workers: rayon::current_num_threads() - 1,
        error: None,
    };
    let pipeline = Pipeline { state: &state, work: &work, board: Mutex::new(board) };
    rayon::scope(|scope| pipeline.run(scope));
    lock(&pipeline.board).error.take().map_or(Ok(()), Err)
}

type Serial<'a, S, T> = &'a mut (dyn FnMut(&mut S) -> Result<T> + Send);

struct Pipeline<'a, S> {
    state: &'a (dyn Fn() -> S + Sync),
    work: &'a (dyn Fn(&mut S) -> Result<()> + Sync),
    board: Mutex<Board<'a, S>>,
}

/// A thread removes a serial stage while it runs it, and does not put it back once the stage is over.
struct Board<'a, S> {
    take: Option<Serial<'a, S, bool>>,
    commit: Option<Serial<'a, S, ()>>,
    /// From the next to commit to the last taken; `None` while a thread has the item.
    items: VecDeque<Option<(S, Result<()>)>>,
    most_items: usize,
    committed: usize,
    spare: Vec<S>,
    absent_workers: usize,
    error: Option<Error>,
}

impl<S> Board<'_, S> {
    fn can_take(&self) -> bool {
        self.take.is_some() && self.items.len() < self.most_items && self.error.is_none()
    }

    fn can_commit(&self) -> bool {
        self.commit.is_some() && matches!(self.items.front(), Some(Some(_)))
    }
}

impl<'a, S: Send> Pipeline<'a, S> {
    fn run<'s>(&'s self, scope: &Scope<'s>) {
        let mut board = lock(&self.board);
        loop {
            board = if board.can_commit() {
                self.commit(board, scope)
            } else if board.can_take() {
                self.take_and_work(board, scope)
            } else {
                board.absent_workers += 1;
                return;
            };
        }
    }

    /// Lets go of the board, and calls another thread if there is something for it to do.
    fn leave<'s>(&'s self, mut board: MutexGuard<'_, Board<'a, S>>, scope: &Scope<'s>) {
        if board.absent_workers > 0 && board.can_take() {
            board.absent_workers -= 1;
            drop(board);
            scope.spawn(|scope| self.run(scope));
        }
    }

    fn take_and_work<'s>(
        &'s self,
        mut board: MutexGuard<'s, Board<'a, S>>,
        scope: &Scope<'s>,
    ) -> MutexGuard<'s, Board<'a, S>> {
        let Some(take) = board.take.take() else { return board };
        let spare = board.spare.pop();
        drop(board);
        let mut item = spare.unwrap_or_else(self.state);
        let taken = take(&mut item);

        let mut board = lock(&self.board);
        match taken {
            Ok(true) => board.take = Some(take),
            Ok(false) => return board,
            Err(_) => {}
        }
        let ticket = board.committed + board.items.len();
        board.items.push_back(None);
        self.leave(board, scope);
        let worked = taken.and_then(|_| (self.work)(&mut item));

        let mut board = lock(&self.board);
        let place = ticket - board.committed;
        board.items[place] = Some((item, worked));
        board
    }

    fn commit<'s>(
        &'s self,
        mut board: MutexGuard<'s, Board<'a, S>>,
        scope: &Scope<'s>,
    ) -> MutexGuard<'s, Board<'a, S>> {
        let (Some(commit), Some((mut item, worked))) = (board.commit.take(), board.items[0].take()) else {
            return board;
        };
        self.leave(board, scope);
        let committed = worked.and_then(|()| commit(&mut item));

        let mut board = lock(&self.board);
        board.items.pop_front();
        board.committed += 1;
        board.spare.push(item);
        match committed {
            Ok(()) => board.commit = Some(commit),
            Err(error) => board.error = Some(error),
        }
        board
    }
}
