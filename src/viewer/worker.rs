//! Answers the latest question on a thread of its own, so that the window never waits.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use anyhow::{Result, ensure};

#[derive(Default)]
struct Shared {
    /// How many questions there have been.
    asked: AtomicU64,
    position: AtomicU64,
}

/// A question that is being answered.
pub struct Job<'a> {
    number: u64,
    shared: &'a Shared,
}

impl Job<'_> {
    /// Says which call the work has reached. It fails once the answer is no longer wanted.
    #[inline]
    pub fn reach(&self, position: u64) -> Result<()> {
        self.shared.position.store(position, Ordering::Relaxed);
        ensure!(self.shared.asked.load(Ordering::Relaxed) == self.number, "there is a newer question");
        Ok(())
    }
}

pub struct Worker<Q, A> {
    shared: Arc<Shared>,
    questions: Option<mpsc::Sender<(u64, Q)>>,
    answers: mpsc::Receiver<(u64, Result<A>)>,
    thread: Option<std::thread::JoinHandle<()>>,
    question: Option<Q>,
    /// The latest to have come. It is for an earlier question while this is busy.
    pub answer: Option<Result<A>>,
    pub is_busy: bool,
}

impl<Q: Clone + PartialEq + Send + 'static, A: Send + 'static> Worker<Q, A> {
    /// `answer` has a `Kept`, which lasts from one question to the next and never leaves the thread.
    pub fn start<Kept: Default>(answer: impl Fn(&mut Kept, Q, &Job) -> Result<A> + Send + 'static) -> Self {
        let ((questions, asked), (answered, answers)) = (mpsc::channel(), mpsc::channel());
        let shared = Arc::<Shared>::default();
        let for_thread = shared.clone();
        let thread = std::thread::spawn(move || {
            let mut kept = Kept::default();
            for (number, question) in asked {
                let job = Job { number, shared: &for_thread };
                _ = answered.send((number, job.reach(0).and_then(|()| answer(&mut kept, question, &job))));
            }
        });
        Self {
            shared,
            questions: Some(questions),
            answers,
            thread: Some(thread),
            question: None,
            answer: None,
            is_busy: false,
        }
    }

    /// Asks, unless this was the last question. Gives `true` if its answer has just come.
    pub fn ask(&mut self, question: Q) -> bool {
        if self.question.as_ref() != Some(&question) {
            let number = self.shared.asked.fetch_add(1, Ordering::Relaxed) + 1;
            (self.question, self.is_busy) = (Some(question.clone()), true);
            if let Some(questions) = &self.questions {
                _ = questions.send((number, question));
            }
        }
        let latest = self.shared.asked.load(Ordering::Relaxed);
        let Some((_, answer)) = self.answers.try_iter().find(|(number, _)| *number == latest) else {
            return false;
        };
        (self.answer, self.is_busy) = (Some(answer), false);
        true
    }

    /// How far the work has come toward a call, in percent.
    pub fn progress(&self, goal: u64) -> u64 {
        (self.shared.position.load(Ordering::Relaxed) * 100 / goal.max(1)).min(100)
    }
}

/// A thread that is still in the driver must not meet the driver's exit handlers.
impl<Q, A> Drop for Worker<Q, A> {
    fn drop(&mut self) {
        self.shared.asked.fetch_add(1, Ordering::Relaxed);
        self.questions = None;
        _ = self.thread.take().map(std::thread::JoinHandle::join);
    }
}
