//! The handbook as an MCP server.

use std::sync::{Mutex, PoisonError};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use snaffle_handbook::{Handbook, Without};

use super::{DEFAULT_BUDGET, missed, show};

struct Server(Mutex<Handbook>);

impl Server {
    fn call(&self, tool: &str, arguments: &Value) -> anyhow::Result<String> {
        let mut handbook = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        handbook.resync()?;
        let text =
            |name: &str| arguments[name].as_str().ok_or_else(|| anyhow::anyhow!("`{name}` must be given, as text"));
        Ok(match tool {
            "locate" => {
                let mut located = handbook.locate(text("request")?, Without::default());
                located.fit(arguments["budget"].as_u64().map_or(DEFAULT_BUDGET, |tokens| tokens.min(1 << 20) as usize));
                located.to_string()
            }
            "show" => show(&handbook, arguments["target"].as_str())?,
            "missed" => missed(&handbook, text("diff")?)?.to_string(),
            _ => anyhow::bail!("there is no such tool"),
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("snaffle-handbook", env!("CARGO_PKG_VERSION")))
            .with_instructions("Call locate before you change a behaviour, and missed after.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |name: &'static str, description: &'static str, properties: Value, required: &[&str]| {
            let schema = json!({"type": "object", "properties": properties, "required": required});
            Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
        };
        let (text, tokens) =
            (json!({"type": "string"}), json!({"type": "integer", "description": "The most tokens in the answer"}));
        Ok(ListToolsResult::with_all_items(vec![
            tool(
                "locate",
                "Ranks the places in the code that a change of behaviour must touch.",
                json!({"request": text, "budget": tokens}),
                &["request"],
            ),
            tool(
                "show",
                "Opens the overview, or a stage (by number), file, unit or piece of state.",
                json!({"target": text}),
                &[],
            ),
            tool(
                "missed",
                "Names the coupled places that an applied unified diff left alone.",
                json!({"diff": text}),
                &["diff"],
            ),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self.call(&request.name, &request.arguments.unwrap_or_default().into()) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        };
        Ok(result.into())
    }
}

pub(super) async fn serve(handbook: Handbook) -> anyhow::Result<()> {
    Server(Mutex::new(handbook)).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
