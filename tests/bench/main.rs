//! `./dev bench [sqlite] [postgres] [formats] [languages]`. `docs/performance.md` gives the method.

mod baselines;
mod encodings;
mod formats;
mod languages;
mod measure;
mod trades;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::encodings::Encoding;
use crate::measure::{Usage, compare, measure};

const COLUMNS: &str = r#"id = "int64 not null", symbol = "text", side = "text", quantity = "int64", price = "decimal(18,4)", currency = "text", desk = "text", trader = "text", trade_date = "date", traded_at = "timestamp""#;
const POSTGRES_COLUMNS: &str = "id bigint NOT NULL, symbol text, side text, quantity bigint, price numeric(18,4), currency text, desk text, trader text, trade_date date, traded_at timestamptz";
const CHECKSUM: &str = "SELECT count(*) || ' ' || sum(id) || ' ' || sum(quantity) FROM";

const NAMES: [&str; 4] = ["sqlite", "postgres", "formats", "languages"];

#[derive(Clone)]
struct Bench {
    broker: String,
    topic: String,
    count: u64,
    runs: usize,
    folder: PathBuf,
}

fn main() -> Result<()> {
    let setting = |name: &str, default: u64| env::var(name).map_or(Ok(default), |text| text.parse());
    let count = setting("PENSTOCK_BENCH_MESSAGES", 5_000_000)?;
    let bench = Bench {
        broker: env::var("PENSTOCK_TEST_KAFKA").context("run this with ./dev bench")?,
        topic: Encoding::Json.topic(count),
        count,
        runs: setting("PENSTOCK_BENCH_RUNS", 3)? as usize,
        folder: PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("bench"),
    };
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--produce", name, count] => {
            let encoding =
                Encoding::ALL.into_iter().find(|encoding| encoding.plugin() == *name).context("no such encoding")?;
            trades::produce(&bench.broker, encoding, count.parse()?)
        }
        ["--discard"] => baselines::discard(&bench.broker, &bench.topic, count),
        ["--hand-written", file] => baselines::hand_written(&bench.broker, &bench.topic, count, file),
        wanted => {
            ensure!(wanted.iter().all(|name| NAMES.contains(name)), "the benchmarks are {}", NAMES.join(", "));
            for name in NAMES.into_iter().filter(|name| wanted.is_empty() || wanted.contains(name)) {
                match name {
                    "sqlite" => bench.produce(Encoding::Json, count)?.sqlite()?,
                    "postgres" => {
                        bench.produce(Encoding::Json, count)?.postgres(&env::var("PENSTOCK_TEST_POSTGRES")?)?
                    }
                    "formats" => bench.formats()?,
                    _ => bench.languages()?,
                }
            }
            Ok(std::fs::remove_dir_all(&bench.folder)?)
        }
    }
}

impl Bench {
    fn empty_folder(&self) -> Result<()> {
        std::fs::remove_dir_all(&self.folder).ok();
        Ok(std::fs::create_dir_all(&self.folder)?)
    }

    /// Fills a topic, and returns the benchmark that reads it.
    fn produce(&self, encoding: Encoding, count: u64) -> Result<Self> {
        // A child starts with its parent's peak memory, so this process does nothing big itself.
        measure(Command::new(env::current_exe()?).args(["--produce", encoding.plugin(), &count.to_string()]))?;
        Ok(Self { topic: encoding.topic(count), count, ..self.clone() })
    }

    /// With default settings but for the `more` lines, and a new group.
    fn penstock(&self, url: &str, store: &str, more: &str) -> Result<Usage> {
        let Self { broker, topic, .. } = self;
        let group = fastrand::u64(..);
        let path = self.folder.join("bench.toml");
        let config = format!(
            "sources.main.bootstrap-servers = '{broker}'\nconnections.db.url = '{url}'\nstores.trades = {{ {store} }}\n\
             topics.trades.messaging-broker-topic = '{topic}'\n\
             topics.trades.messaging-consumer-properties.group-id = 'bench-{group}'\n{more}"
        );
        std::fs::write(&path, config)?;
        let penstock = || Command::new(env!("CARGO_BIN_EXE_penstock"));
        // Fills the cache of compiled plugins, as any earlier start does.
        measure(penstock().arg("check").arg(&path))?;
        measure(penstock().arg("run").arg(&path).arg("--until-caught-up").env("PENSTOCK_LOG", "error"))
    }

    fn verify(&self, found: &str, loads: fn(u64) -> bool) -> Result<()> {
        let ids = || (0..self.count).filter(|&id| loads(id));
        let expected = format!("{} {} {}", ids().count(), ids().sum::<u64>(), ids().map(trades::quantity).sum::<u64>());
        ensure!(found.trim() == expected, "the table's count and sums are {found}, not {expected}");
        Ok(())
    }

    /// Runs a load into a new SQLite file, and checks the result.
    fn in_sqlite(&self, load: &dyn Fn(&Path) -> Result<Usage>) -> Result<Usage> {
        let file = self.folder.join("trades.db");
        self.empty_folder()?;
        let usage = load(&file)?;
        let found: String =
            rusqlite::Connection::open(&file)?.query_row(&format!("{CHECKSUM} trades"), (), |row| row.get(0))?;
        self.verify(&found, |_| true).map(|()| usage)
    }

    fn penstock_to_sqlite(&self, more: &str) -> Result<Usage> {
        self.in_sqlite(&|_| self.penstock("sqlite:trades.db", &format!("columns = {{ {COLUMNS} }}"), more))
    }

    fn sqlite(&self) -> Result<()> {
        let hand_written =
            || self.in_sqlite(&|file| measure(Command::new(env::current_exe()?).arg("--hand-written").arg(file)));
        let penstock = || self.penstock_to_sqlite("");
        let discard = || measure(Command::new(env::current_exe()?).arg("--discard"));
        compare(
            "JSON to SQLite",
            self.count,
            self.runs,
            &[("Hand-written Rust", &hand_written), ("Penstock", &penstock), ("rdkafka, discarding", &discard)],
        )
    }

    fn postgres(&self, url: &str) -> Result<()> {
        let psql = |statement: &str| {
            let mut command = Command::new("psql");
            command
                .args([url, "-XqAt", "-v", "ON_ERROR_STOP=1", "-c", statement])
                .env("PGOPTIONS", "-c client_min_messages=warning");
            command
        };
        const DROP: &str = "DROP SCHEMA IF EXISTS bench CASCADE";
        self.empty_folder()?;
        let file = self.folder.join("trades.csv");
        trades::write_csv(&file, self.count)?;
        let verified = |constraint: &str, loads: fn(u64) -> bool, load: &dyn Fn() -> Result<Usage>| {
            measure(&mut psql(&format!(
                "{DROP}; CREATE SCHEMA bench; CREATE TABLE bench.trades ({POSTGRES_COLUMNS} {constraint}) WITH (autovacuum_enabled = off)"
            )))?;
            measure(&mut psql("CHECKPOINT"))?;
            let usage = load()?;
            self.verify(&String::from_utf8(psql(&format!("{CHECKSUM} bench.trades")).output()?.stdout)?, loads)
                .map(|()| usage)
        };
        let copy = || measure(&mut psql(&format!("\\copy bench.trades FROM '{}' (FORMAT csv)", file.display())));
        let penstock = || self.penstock(&format!("{url}?options=-csearch_path%3Dbench"), "", "");
        const KEY: &str = ", PRIMARY KEY (id)";
        compare(
            "JSON to PostgreSQL",
            self.count,
            self.runs,
            &[
                ("`psql`, COPY from a CSV file", &|| verified("", |_| true, &copy)),
                ("Penstock, append", &|| verified("", |_| true, &penstock)),
                ("Penstock, append, 1% refused", &|| {
                    verified(", CHECK (id % 100 <> 7)", |id| id % 100 != 7, &penstock)
                }),
                ("`psql`, COPY into a table with a key", &|| verified(KEY, |_| true, &copy)),
                ("Penstock, upsert", &|| verified(KEY, |_| true, &penstock)),
            ],
        )?;
        measure(&mut psql(DROP)).map(drop)
    }
}
