//! The adapters that come with Snaffle, and the Python environments that they run in.

use std::path::{Path, PathBuf};

use snaffle_runner::Adapter;
use snaffle_runner::process::{run_step, wait_for};
use snaffle_runner::{EnvironmentOptions, Fault, digest};
use tokio::process::Command;

use crate::cache;

const PYTHON: &str = "SNAFFLE_PYTHON";
const PROTOCOL: &str = include_str!("../adapters/snaffle_adapter.py");

pub(crate) struct PythonAdapter {
    pub name: &'static str,
    pub source: &'static str,
    /// The programs to try, of which the first with a version in `minors` is taken.
    pub pythons: &'static [&'static str],
    pub minors: std::ops::RangeInclusive<u32>,
    pub packages: &'static [&'static str],
    pub with_dependencies: bool,
    pub needs: &'static str,
}

impl PythonAdapter {
    pub fn load(
        &self,
        arguments: &[&str],
        data: Option<&Path>,
        solo: bool,
    ) -> Result<Adapter, Fault> {
        let hint = format!(
            "check --data. The first use needs Python 3.{} to 3.{} and {}; or set {PYTHON} to a Python that has {}",
            self.minors.start(),
            self.minors.end(),
            self.needs,
            self.packages.join(" and "),
        );
        let python = match snaffle_runner::variable(PYTHON) {
            Some(python) => python.into(),
            None => wait_for(self.install()).map_err(|fault| fault.with_hint(&hint))?,
        };
        let source = [PROTOCOL, self.source].concat();
        let command = [python.into(), self.unpack(&source)?.into()]
            .into_iter()
            .chain(arguments.iter().map(Into::into));
        let options = EnvironmentOptions {
            data: data.map(Path::to_owned),
            solo,
            ..Default::default()
        };
        Adapter::load(command.collect(), &source, &options).map_err(|fault| fault.with_hint(hint))
    }

    /// Writes the adapter beside the module that it imports.
    fn unpack(&self, source: &str) -> Result<PathBuf, Fault> {
        let folder = cache::folder()?.join(format!("adapters/{}", &digest(source)[..12]));
        std::fs::create_dir_all(&folder).map_err(Fault::at(&folder))?;
        let script = folder.join(format!("{}_adapter.py", self.name));
        for (path, text) in [
            (&folder.join("snaffle_adapter.py"), PROTOCOL),
            (&script, self.source),
        ] {
            if !path.exists() {
                let file = tempfile::NamedTempFile::new_in(&folder).map_err(Fault::at(&folder))?;
                std::fs::write(&file, text).map_err(Fault::at(path))?;
                file.persist(path).map_err(Fault::at(path))?;
            }
        }
        Ok(script)
    }

    async fn install(&self) -> Result<PathBuf, Fault> {
        let folder = cache::folder()?.join(format!(
            "python/{}-{}",
            self.name,
            &digest(&self.packages.join(" "))[..12]
        ));
        let venv = folder.join("venv");
        let what = format!("set up Python for {}", self.name);
        let python = venv.join(if cfg!(windows) {
            "Scripts/python.exe"
        } else {
            "bin/python"
        });
        let fill = async {
            run_step(
                &what,
                Command::new(self.find_python().await?)
                    .args(["-m", "venv", "--clear"])
                    .arg(&venv),
            )
            .await?;
            let mut pip = Command::new(&python);
            pip.args(["-m", "pip", "install", "--quiet"])
                .args(self.packages);
            if !self.with_dependencies {
                pip.arg("--no-deps");
            }
            run_step(&what, &mut pip).await.map(drop)
        };
        cache::make_once(
            &folder,
            &format!("Installing {}, which takes some minutes", self.name),
            fill,
        )
        .await?;
        Ok(python)
    }

    async fn find_python(&self) -> Result<&str, Fault> {
        for program in self.pythons {
            let minor = run_step(
                "",
                Command::new(program).args(["-c", "import sys; print(sys.version_info[1])"]),
            )
            .await;
            if minor.is_ok_and(|minor| {
                minor
                    .trim()
                    .parse()
                    .is_ok_and(|minor| self.minors.contains(&minor))
            }) {
                return Ok(program);
            }
        }
        Err(Fault::new(format!(
            "there is no Python for {} on the PATH",
            self.name
        )))
    }
}
