//! A progress bar over several passes through files. It is visible only on a terminal.

use std::fmt::Display;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::diagnostics::print_warning;

const STEPS_PER_TASK: u64 = 1000;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(message: &'static str, task_count: usize) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%  {eta} left")
            .expect("the template is valid");
        let bar = ProgressBar::new(task_count as u64 * STEPS_PER_TASK)
            .with_style(style)
            .with_message(message)
            .with_finish(ProgressFinish::AndClear);
        Self(bar)
    }

    pub fn start_task(&self) -> ProgressTask<'_> {
        ProgressTask {
            bar: &self.0,
            completed_steps: 0,
        }
    }

    pub fn set_message(&self, message: &'static str) {
        self.0.set_message(message);
    }

    /// Hides the bar while `print` runs.
    pub fn suspend_bar(&self, print: impl FnOnce()) {
        self.0.suspend(print);
    }

    /// Prints each of the `warnings` about the file `name`.
    pub fn print_warnings(&self, name: &str, warnings: impl IntoIterator<Item: Display>) {
        for warning in warnings {
            self.suspend_bar(|| print_warning(format_args!("{name}: {warning}")));
        }
    }
}

/// One task's part of the bar. Dropping it completes the part.
pub struct ProgressTask<'a> {
    bar: &'a ProgressBar,
    completed_steps: u64,
}

impl ProgressTask<'_> {
    /// `None` stands for an unknown length, and changes nothing.
    pub fn set_fraction(&mut self, fraction: Option<f64>) {
        let steps = ((fraction.unwrap_or(0.0) * STEPS_PER_TASK as f64) as u64).min(STEPS_PER_TASK);
        if steps > self.completed_steps {
            self.bar.inc(steps - self.completed_steps);
            self.completed_steps = steps;
        }
    }
}

impl Drop for ProgressTask<'_> {
    fn drop(&mut self) {
        self.set_fraction(Some(1.0));
    }
}
