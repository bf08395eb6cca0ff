//! The handbook as an MCP server.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use snaffle_handbook::{Embeddings, Handbook, MAX_PAGE_BYTES, Without};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{DEFAULT_BUDGET, meaning, missed, show};
use crate::output;

/// How long `locate` waits for embeddings. Clients give up on a call after about a minute.
const PATIENCE: Duration = Duration::from_secs(15);
const STILL_EMBEDDING: &str =
    "The tree is still being embedded, so this is by words alone. A later answer may be better.";

/// Whoever is embedding holds the lock.
type HeldEmbeddings = OwnedMutexGuard<Option<Embeddings>>;

struct Server {
    handbook: Mutex<Handbook>,
    embeddings: Arc<Mutex<Option<Embeddings>>>,
}

/// Embeds what is new on a thread of its own, which does not keep the process alive when the client leaves.
fn embed_in_background(handbook: &Handbook, mut held: HeldEmbeddings) {
    let texts = handbook.unit_texts();
    std::thread::spawn(move || {
        if let Some(Err(error)) = held
            .as_mut()
            .map(|embeddings| meaning::update(embeddings, &texts))
        {
            output::warn(format!("searching by words alone: {error}"));
            *held = None;
        }
    });
}

impl Server {
    async fn start_embedding(
        &self,
        model_name: &str,
        mut held: HeldEmbeddings,
    ) -> anyhow::Result<()> {
        if let Some(model) = meaning::load(model_name).await? {
            let handbook = self.handbook.lock().await;
            *held = Some(handbook.embeddings(Box::new(model))?);
            embed_in_background(&handbook, held);
        }
        Ok(())
    }

    /// The embeddings, once they have caught up with the tree.
    async fn current_embeddings(&self) -> HeldEmbeddings {
        let held = self.embeddings.clone().lock_owned().await;
        embed_in_background(&*self.handbook.lock().await, held);
        self.embeddings.clone().lock_owned().await
    }

    async fn locate(&self, request: &str, budget: usize) -> anyhow::Result<String> {
        let held = tokio::time::timeout(PATIENCE, self.current_embeddings())
            .await
            .ok();
        let embeddings = held.as_ref().and_then(|held| held.as_ref());
        let mut located = meaning::locate(
            &*self.handbook.lock().await,
            request,
            Without::default(),
            embeddings,
        )?;
        located.fit(budget);
        Ok(if held.is_some() {
            located.to_string()
        } else {
            format!("{STILL_EMBEDDING}\n\n{located}")
        })
    }

    async fn call(&self, tool: &str, arguments: &Value) -> anyhow::Result<String> {
        check_argument_names(tool, arguments)?;
        self.handbook.lock().await.resync()?;
        let text = |name: &str| {
            arguments[name]
                .as_str()
                .ok_or_else(|| anyhow::anyhow!("`{name}` must be given, as text"))
        };
        Ok(match tool {
            "locate" => {
                let budget = arguments["budget"]
                    .as_u64()
                    .map_or(DEFAULT_BUDGET, |tokens| tokens as usize);
                self.locate(text("request")?, budget).await?
            }
            "show" => {
                // Models give a stage's number as a number too.
                let target = match &arguments["target"] {
                    Value::Null => None,
                    Value::Number(number) => Some(number.to_string()),
                    _ => Some(text("target")?.to_owned()),
                };
                show(&*self.handbook.lock().await, target.as_deref())?
            }
            "missed" => missed(&*self.handbook.lock().await, text("diff")?)?.to_string(),
            _ => anyhow::bail!("there is no such tool"),
        })
    }
}

/// A client may run a tool without asking only if it is marked as reading alone. The store is but a cache to these.
fn read_only_tool(
    name: &'static str,
    description: String,
    properties: Value,
    required: &[&str],
) -> Tool {
    let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let annotations = ToolAnnotations::new()
        .read_only(true)
        .destructive(false)
        .idempotent(true)
        .open_world(false);
    Tool::new(
        name,
        description,
        schema.as_object().cloned().unwrap_or_default(),
    )
    .annotate(annotations)
}

fn tools() -> Vec<Tool> {
    let text = json!({"type": "string"});
    let tokens = json!({"type": "integer", "description": "The most tokens in the answer"});
    vec![
        read_only_tool(
            "locate",
            "Ranks the places in the code that a change of behaviour must touch. Plain words will do.".into(),
            json!({"request": text, "budget": tokens}),
            &["request"],
        ),
        read_only_tool(
            "show",
            format!(
                "Opens the overview, or a stage (by number), folder, file, unit or piece of state, in at most \
                 {MAX_PAGE_BYTES} bytes."
            ),
            json!({"target": text}),
            &[],
        ),
        read_only_tool(
            "missed",
            "Names the coupled places that an applied unified diff left alone.".into(),
            json!({"diff": text}),
            &["diff"],
        ),
    ]
}

/// An argument under a wrong name would be passed over, and the answer would be to another question.
fn check_argument_names(tool: &str, arguments: &Value) -> anyhow::Result<()> {
    let Some(tool) = tools().into_iter().find(|known| known.name == tool) else {
        anyhow::bail!("there is no such tool");
    };
    let known: Vec<&str> = tool.input_schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str())
        .collect();
    for (name, _) in arguments.as_object().into_iter().flatten() {
        if !known.contains(&name.as_str()) {
            anyhow::bail!(
                "`{}` has no argument `{name}`; it takes `{}`",
                tool.name,
                known.join("` and `")
            );
        }
    }
    Ok(())
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(
                "snaffle-handbook",
                env!("CARGO_PKG_VERSION"),
            ))
            .with_instructions("Call locate before you change a behaviour, and missed after.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self
            .call(&request.name, &request.arguments.unwrap_or_default().into())
            .await
        {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        };
        Ok(result.into())
    }
}

/// The model is fetched and the tree embedded while the server already answers.
pub(super) async fn serve(handbook: Handbook, model_name: &str) -> anyhow::Result<()> {
    let server = Arc::new(Server {
        handbook: Mutex::new(handbook),
        embeddings: Arc::default(),
    });
    let held = server.embeddings.clone().lock_owned().await;
    let serving = async {
        server
            .clone()
            .serve(rmcp::transport::stdio())
            .await?
            .waiting()
            .await?;
        anyhow::Ok(())
    };
    let embedding = async {
        if let Err(error) = server.start_embedding(model_name, held).await {
            output::warn(output::plain(&format!("searching by words alone: {error}")));
        }
        std::future::pending().await
    };
    tokio::select! {
        result = serving => result,
        result = embedding => result,
    }
}
