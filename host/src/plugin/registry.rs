//! Finds a plugin by name, checks it, and compiles it once.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Engine};

use super::bindings::{Everything, about};
use super::instance::{Instance, State, TICK};
use crate::capability::Grant;
use crate::config::{Config, Invalid, PluginSettings, PluginUse, nearest};
use crate::observe::Throttle;

const BUILT_IN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));
const PACKAGE: &str = "penstock:plugin/";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Deserializer,
    Parser,
    Sink,
}

impl Kind {
    fn interface(self) -> &'static str {
        match self {
            Self::Deserializer => "deserializer",
            Self::Parser => "parser",
            Self::Sink => "sink",
        }
    }
}

/// A compiled component and its limits.
pub struct Plugin {
    pub name: String,
    pub(super) settings: PluginSettings,
    pub(super) component: InstancePre<State>,
    pub(super) log: Throttle,
    /// The interfaces of the WIT package that it exports.
    exports: Vec<String>,
    /// `None` if it does not say which it takes.
    options: Option<Vec<String>>,
}

pub struct Registry {
    linker: Linker<State>,
    folder: Option<PathBuf>,
    settings: BTreeMap<String, PluginSettings>,
    loaded: Mutex<BTreeMap<String, Arc<Plugin>>>,
}

impl Registry {
    /// Compiled code is kept in `cache`, if that can be written.
    pub fn new(config: &Config, cache: Option<&Path>) -> anyhow::Result<Self> {
        if let Some(folder) = config.plugin_dir.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Invalid(vec![format!("the plugin directory {} does not exist", folder.display())]).into());
        }
        let unavailable = |error: wasmtime::Error| anyhow::anyhow!("cannot start the WebAssembly runtime: {error:#}");
        let mut options = wasmtime::Config::new();
        options.epoch_interruption(true).cache(cache.and_then(open_cache));

        let engine = Engine::new(&options).map_err(unavailable)?;
        let weak = engine.weak();
        // Deadlines count these ticks, so a process that is frozen and thawed times no plugin out.
        std::thread::Builder::new().name("plugin-clock".into()).spawn(move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        })?;
        let mut linker = Linker::new(&engine);
        super::wasi::link(&mut linker).map_err(unavailable)?;
        Everything::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state).map_err(unavailable)?;
        Ok(Self {
            linker,
            folder: config.plugin_dir.clone(),
            settings: config.plugins.clone(),
            loaded: Mutex::default(),
        })
    }

    /// The plugin that the config names, if it is of this kind and takes those options.
    pub fn get(&self, usage: &PluginUse, kind: Kind) -> Result<Arc<Plugin>, Invalid> {
        let plugin = self.load(&usage.name).map_err(|problem| Invalid::at(&usage.place, problem))?;
        if !plugin.exports.iter().any(|export| export == kind.interface()) {
            return Err(Invalid::at(
                &usage.place,
                format_args!("plugin `{}` is not a {}", usage.name, kind.interface()),
            ));
        }
        let Some(known) = &plugin.options else { return Ok(plugin) };
        let unknown = usage.options.iter().filter(|option| !known.contains(&option.name)).map(|option| {
            let advice = nearest(&option.name, known.iter().map(String::as_str));
            format!("{}: unknown key `{}` for plugin `{}`; {advice}", option.place, option.name, usage.name)
        });
        let problems: Vec<_> = unknown.collect();
        if problems.is_empty() { Ok(plugin) } else { Err(Invalid(problems)) }
    }

    /// Refuses a `[plugins]` block that names no plugin, since its limits would apply to nothing.
    pub fn check_blocks(&self) -> Result<(), Invalid> {
        self.settings.iter().try_for_each(|(name, settings)| {
            self.find(name).map(drop).map_err(|problem| Invalid::at(&settings.place, problem))
        })
    }

    fn find(&self, name: &str) -> Result<Cow<'static, [u8]>, String> {
        let files = self.folder.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let files: Vec<_> =
            files.filter(|path| path.extension().is_some_and(|extension| extension == "wasm")).collect();
        if let Some(path) = files.iter().find(|path| path.file_stem().is_some_and(|stem| stem == name)) {
            return std::fs::read(path)
                .map(Cow::Owned)
                .map_err(|error| format!("cannot read {}: {error}", path.display()));
        }
        BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, bytes)| Cow::Borrowed(*bytes)).ok_or_else(|| {
            let known = BUILT_IN
                .iter()
                .map(|(name, _)| *name)
                .chain(files.iter().filter_map(|path| path.file_stem()?.to_str()));
            format!(
                "there is no plugin `{name}`, built in or as {name}.wasm in the plugin directory; {}",
                nearest(name, known)
            )
        })
    }

    fn load(&self, name: &str) -> Result<Arc<Plugin>, String> {
        let mut loaded = self.loaded.lock();
        if let Some(plugin) = loaded.get(name) {
            return Ok(plugin.clone());
        }
        let plugin = self.compile(name, &self.find(name)?).map_err(|problem| format!("plugin `{name}` {problem}"))?;
        loaded.insert(name.into(), plugin.clone());
        Ok(plugin)
    }

    fn compile(&self, name: &str, bytes: &[u8]) -> Result<Arc<Plugin>, String> {
        let settings = self.settings.get(name).cloned().unwrap_or_default();
        if let Some(pinned) = &settings.sha256 {
            let digest = format!("{:x}", Sha256::digest(bytes));
            if digest != *pinned {
                return Err(format!(
                    "has sha256 {digest}, but the config pins {pinned}; restore the file, or change the pin"
                ));
            }
        }
        if bytes.starts_with(b"\0asm\x01\0\0\0") {
            return Err("is a core module, not a component; wrap it, as `wasm-tools component new` does".into());
        }
        let engine = self.linker.engine();
        let component = Component::from_binary(engine, bytes)
            .map_err(|error| format!("is not a WebAssembly component: {}", error.root_cause()))?;
        let component_type = component.component_type();
        let exports: Vec<_> = component_type
            .exports(engine)
            .filter_map(|(name, _)| name.strip_prefix(PACKAGE)?.split_once('@'))
            .collect();
        if let Some((_, version)) = exports.iter().find(|(_, version)| !version.starts_with("1.")) {
            return Err(format!(
                "was built for version {version} of the plugin interface, and this release has version 1; rebuild it"
            ));
        }
        let exports = exports.into_iter().map(|(interface, _)| interface.to_owned()).collect();
        let component = self
            .linker
            .instantiate_pre(&component)
            .map_err(|error| format!("wants what the sandbox does not offer: {error:#}"))?;
        let log = Throttle::new(50, Duration::from_secs(10));
        let mut plugin = Arc::new(Plugin { name: name.into(), settings, component, log, exports, options: None });
        if let Ok(indices) = about::GuestIndices::new(&plugin.component) {
            let info = Instance::new(&plugin, Grant::Nothing)
                .and_then(|mut instance| {
                    instance.call(|store, exports| indices.load(&mut *store, exports)?.call_describe(store))
                })
                .map_err(|failure| failure.to_string())?;
            let options = info.options.into_iter().map(|option| option.name).collect();
            Arc::get_mut(&mut plugin).expect("the only instance is gone").options = Some(options);
        }
        Ok(plugin)
    }
}

fn open_cache(folder: &Path) -> Option<Cache> {
    let mut config = CacheConfig::new();
    config.with_directory(std::path::absolute(folder).ok()?);
    Cache::new(config).map_err(|error| tracing::debug!("compiled plugins are not cached: {error:#}")).ok()
}
