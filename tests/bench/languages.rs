//! One deserializer in each language, and the `json` plugin in the sandbox and outside it.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::encodings::Encoding;
use crate::measure::{Contender, Usage, compare, measure};
use crate::{Bench, COLUMNS};

const LANGUAGES: [&str; 5] = ["rust", "c", "go", "python", "javascript"];

impl Bench {
    pub fn languages(&self) -> Result<()> {
        let folder = self.folder.with_file_name("bench-plugins");
        fs::remove_dir_all(&folder).ok();
        let penstock = || {
            let mut command = Command::new(env!("CARGO_BIN_EXE_penstock"));
            command.envs(env::var_os("PENSTOCK_TEST_PATH").map(|path| ("PATH", path)));
            command.env("CARGO_TARGET_DIR", folder.join("../../plugins"));
            command
        };
        let bench = self.produce(Encoding::Pairs, self.count / 25)?;
        let mut loads = Vec::new();
        for language in LANGUAGES {
            let project = folder.join(format!("pairs-{language}"));
            measure(penstock().args(["plugin", "new", "--lang", language]).arg(&project))?;
            measure(penstock().args(["plugin", "build"]).arg(&project))?;
            let lines =
                format!("plugin-dir = '{}'\ntopics.trades.deserializer = 'pairs-{language}'", project.display());
            let bench = &bench;
            loads.push((language, move || bench.penstock_to_sqlite(&lines)));
        }
        let contenders: Vec<Contender<'_>> = loads.iter().map(|(name, load)| (*name, load as _)).collect();
        compare("Each language's template to SQLite", bench.count, self.runs, &contenders)?;
        self.native(&folder)?;
        Ok(fs::remove_dir_all(&folder)?)
    }

    /// Both programs report the time that they spend decoding, which leaves out reading the file.
    fn native(&self, folder: &Path) -> Result<()> {
        let (count, file, config) = (self.count / 5, folder.join("trades.jsonl"), folder.join("try.toml"));
        let mut out = BufWriter::new(fs::File::create(&file)?);
        (0..count).try_for_each(|id| out.write_all(&[Encoding::Json.message(id), b"\n".into()].concat()))?;
        out.flush()?;
        fs::write(&config, format!("stores.t.columns = {{ {COLUMNS} }}\n[topics.t]"))?;
        let decoding = |command: &mut Command| {
            let summary: serde_json::Value = serde_json::from_slice(&command.arg(&file).output()?.stdout)?;
            ensure!(summary["rows"] == count, "{command:?} gave {summary}");
            let seconds = summary["seconds"].as_f64().context("no seconds")?;
            Ok(Usage { seconds, cpu_seconds: seconds, peak_megabytes: f64::NAN })
        };
        let native = || decoding(&mut Command::new(folder.join("../../plugins/plugin/native-json")));
        let sandboxed =
            || decoding(Command::new(env!("CARGO_BIN_EXE_penstock")).args(["try", "--summary"]).arg(&config));
        compare(
            "Decoding JSON on one thread",
            count,
            self.runs,
            &[("Compiled natively", &native), ("In the sandbox", &sandboxed)],
        )
    }
}
