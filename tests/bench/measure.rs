//! Times whole processes, and prints their medians side by side.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

#[derive(Clone, Copy)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_megabytes: f64,
}

/// Runs a command to its end, and takes the kernel's account of it.
pub fn measure(command: &mut Command) -> Result<Usage> {
    let began = Instant::now();
    let pid = command.stdout(Stdio::null()).spawn()?.id() as i32;
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and both outputs live through the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(pid, &mut status, 0, &mut usage);
        usage
    };
    ensure!(status == 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let peak_bytes = usage.ru_maxrss as f64 * if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    Ok(Usage {
        seconds: began.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_megabytes: peak_bytes / 1e6,
    })
}

/// A name, and what sets up, measures and verifies one run.
pub type Contender<'a> = (&'a str, &'a dyn Fn() -> Result<Usage>);

/// Runs the contenders in turn. Ratios are to the first one's rate.
pub fn compare(title: &str, rows: u64, runs: usize, contenders: &[Contender<'_>]) -> Result<()> {
    let mut usages = vec![Vec::new(); contenders.len()];
    for run in 1..=runs {
        for ((name, contender), usages) in contenders.iter().zip(&mut usages) {
            let usage = contender()?;
            eprintln!("run {run} of {runs}: {name}: {:.1} s", usage.seconds);
            usages.push(usage);
        }
    }
    let median = |usages: &[Usage], figure: fn(&Usage) -> f64| {
        let mut figures: Vec<_> = usages.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    println!(
        "\n{title}: {rows} messages, median of {runs}\n\n| Loader | rows/s | Ratio | CPU s | Peak MB |\n|---|--:|--:|--:|--:|"
    );
    let reference = median(&usages[0], |usage| usage.seconds);
    for ((name, _), usages) in contenders.iter().zip(&usages) {
        let seconds = median(usages, |usage| usage.seconds);
        let (cpu, peak) = (median(usages, |usage| usage.cpu_seconds), median(usages, |usage| usage.peak_megabytes));
        let peak = if peak.is_nan() { String::new() } else { format!("{peak:.0}") };
        println!("| {name} | {:.0} | {:.2} | {cpu:.2} | {peak} |", rows as f64 / seconds, reference / seconds);
    }
    Ok(())
}
