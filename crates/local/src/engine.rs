//! The handle that callers hold.

use crate::decode::Generation;
use crate::files::{self, ModelFiles};
use crate::model::{self, Config, KvStore, Model, PAGE};
use crate::prompt::Prompter;
use crate::request::Request;
use crate::schedule::{Job, Limits, Scheduler};
use crate::vocabulary::Vocabulary;
use crate::{Error, Options};
use serde_json::Value;
use std::path::Path;
use std::sync::{Arc, mpsc};
use tokio::sync::{mpsc::UnboundedSender, oneshot};

/// Raise this with any change to prompts, arithmetic or decoding that can change a reply.
const REVISION: u32 = 1;
const DEFAULT_MEMORY_GIB: usize = 4;
/// What a process needs beside its weights and its cache.
const OTHER_BYTES: usize = 496 << 20;
const MIN_CACHE_BYTES: usize = 1 << 30;
/// A small model has no use for all the memory that it may take.
const MOST_TOKENS_A_GIB: usize = 12_000;

/// A loaded model. Clones share it, and requests made at the same time are computed together.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    name: String,
    fingerprint: String,
    context: usize,
    vocabulary: Arc<Vocabulary>,
    prompter: Prompter,
    jobs: mpsc::Sender<Job>,
}

impl Engine {
    /// Loads a model from a folder or a hub repository, downloading and quantising it the first time.
    pub async fn load(repo_or_folder: &str, mut options: Options) -> Result<Engine, Error> {
        options.avx512 = Some(options.avx512.map_or_else(wants_avx512, Ok)?);
        let cache = files::cache_dir(&options)?;
        let memory = memory_gib()?;
        let files = files::locate(repo_or_folder, files::Purpose::Chat, &cache, &options).await?;
        let name = repo_or_folder.to_owned();
        crate::blocking(move || Engine::start(name, &files, &cache, memory, &options)).await
    }

    fn start(
        name: String,
        files: &ModelFiles,
        cache: &Path,
        memory: usize,
        options: &Options,
    ) -> Result<Engine, Error> {
        let config = Config::read(&files.folder)?;
        let vocabulary = Arc::new(Vocabulary::load(&files.folder, config.vocab_size)?);
        let prompter = Prompter::load(&files.folder, config.model_type)?;
        let kernels = model::kernels::choose(options.avx512 == Some(true));
        let weights = format!(
            "{}.{}",
            files.identity,
            model::scheme(&config, kernels.precision())
        );
        let quantized = cache.join("quantized").join(weights.replace('/', "--"));
        let model = Model::load(config, kernels, &files.folder, &quantized)?;

        let pages = match options.cache_tokens {
            Some(tokens) => tokens.div_ceil(PAGE).clamp(1, u32::MAX as usize / PAGE),
            None => {
                let bytes = (memory << 30)
                    .saturating_sub(OTHER_BYTES + model.resident_bytes())
                    .max(MIN_CACHE_BYTES);
                (bytes / KvStore::new(&model.config).page_bytes())
                    .clamp(1, memory * MOST_TOKENS_A_GIB / PAGE)
            }
        };
        // One sequence must always fit in the cache, or the scheduler could wait for ever.
        let context = options
            .context
            .unwrap_or(usize::MAX)
            .min(model.config.max_position_embeddings)
            .min(pages * PAGE);
        let limits = Limits {
            pages,
            batch_rows: options.batch_rows.unwrap_or(kernels.batch_rows()).max(1),
            speculate: options.speculate.unwrap_or(true),
        };
        let (jobs, queue) = mpsc::channel();
        std::thread::Builder::new()
            .name("snaffle-local".into())
            .spawn(move || Scheduler::new(model, limits).run(queue))
            .map_err(|error| Error::Inference(format!("no thread can be started: {error}")))?;
        let fingerprint = format!("{weights}{}.r{REVISION}", kernels.attention_mark());
        Ok(Engine(Arc::new(Shared {
            name,
            fingerprint,
            context,
            vocabulary,
            prompter,
            jobs,
        })))
    }

    /// Answers a Chat Completions request body with a response body. Dropping the future cancels it.
    pub async fn chat(&self, request: &Value) -> Result<Value, Error> {
        self.generate(request, None).await
    }

    /// Like `chat`, and also sends the reply's `content` in pieces as it is decoded.
    pub async fn chat_streaming(
        &self,
        request: &Value,
        text: UnboundedSender<String>,
    ) -> Result<Value, Error> {
        self.generate(request, Some(text)).await
    }

    /// The length of the request's prompt.
    pub fn count_tokens(&self, request: &Value) -> Result<usize, Error> {
        Ok(self.encode(&Request::parse(request)?)?.len())
    }

    /// The request's prompt, as the model reads it.
    pub fn render_prompt(&self, request: &Value) -> Result<String, Error> {
        Ok(Vocabulary::unescape(
            &self
                .0
                .prompter
                .render(&Request::parse(request)?, &self.0.vocabulary)?,
        ))
    }

    /// Names the weights, their quantisation and the prompt revision: a key for caching replies.
    pub fn fingerprint(&self) -> &str {
        &self.0.fingerprint
    }

    fn encode(&self, request: &Request) -> Result<Vec<u32>, Error> {
        self.0
            .vocabulary
            .encode_prompt(&self.0.prompter.render(request, &self.0.vocabulary)?)
    }

    async fn generate(
        &self,
        request: &Value,
        listener: Option<UnboundedSender<String>>,
    ) -> Result<Value, Error> {
        let Shared {
            name,
            context,
            vocabulary,
            prompter,
            jobs,
            ..
        } = &*self.0;
        let request = Request::parse(request)?;
        let prompt = self.encode(&request)?;
        let generation = Generation::new(
            request,
            prompt,
            *context,
            vocabulary.clone(),
            prompter.format,
            listener,
        )?;
        // If the scheduler dies, its jobs are dropped with it, which ends this wait.
        let (reply, answer) = oneshot::channel();
        jobs.send(Job { generation, reply })
            .map_err(|_| Error::Stopped)?;
        Ok(answer
            .await
            .map_err(|_| Error::Stopped)??
            .into_response(name))
    }
}

fn wants_avx512() -> Result<bool, Error> {
    match files::variable("SNAFFLE_AVX512").as_deref().map(str::trim) {
        None | Some("0") => Ok(false),
        Some("1") => Ok(true),
        Some(text) => Err(Error::Setting(format!(
            "SNAFFLE_AVX512 is {text:?}; give it 0 or 1"
        ))),
    }
}

fn memory_gib() -> Result<usize, Error> {
    let Some(text) = files::variable("SNAFFLE_MEMORY") else {
        return Ok(DEFAULT_MEMORY_GIB);
    };
    let gib = text
        .trim()
        .parse()
        .ok()
        .filter(|gib| (1..=4096).contains(gib));
    gib.ok_or_else(|| {
        Error::Setting(format!(
            "SNAFFLE_MEMORY is {text:?}; give it a whole number of GiB, from 1 to 4096"
        ))
    })
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_tuple("Engine")
            .field(&self.fingerprint())
            .finish()
    }
}
