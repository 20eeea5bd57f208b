// The start contract as Codex's configuration.
import { CALL_TIMEOUT_MS, type Start } from '../adapter.ts';
import { HOME_FOLDER, MCP_NAME } from '../contract.ts';

export const TOKEN_VARIABLE = 'HUBBUB_TOKEN';

/** These reach OpenAI or the workspace by themselves, or have counterparts on the hub, under its policy. */
const SWITCHED_OFF = `api_key_model_discovery apps browser_use code_mode_host computer_use daemon_auto_start
  enable_request_compression fast_mode goals guardian_approval hooks image_generation instant_interrupt plugins
  remote_plugin shell_snapshot skill_mcp_dependency_install skill_search sleep_tool tool_suggest
  unbounded_connection_retries workspace_dependencies`.split(/\s+/);
const WITH_SHELL = ['shell_tool', 'unified_exec', 'view_image'];

/** `config.toml`, with dotted keys. JSON writes each of these values as TOML does. */
export function codexConfig({ contract, model }: Start, catalogFile: string): string {
  const settings = {
    model: model.id,
    model_provider: 'hub',
    model_catalog_json: catalogFile,
    'model_providers.hub.name': 'Hubbub',
    'model_providers.hub.base_url': model.url,
    'model_providers.hub.env_key': TOKEN_VARIABLE,
    'model_providers.hub.wire_api': 'responses',
    // The hub tries again where that can help.
    'model_providers.hub.request_max_retries': 0,
    'model_providers.hub.stream_max_retries': 0,
    'model_providers.hub.stream_idle_timeout_ms': CALL_TIMEOUT_MS,
    // Only for a server that is named here does the first model call wait.
    [`mcp_servers.${MCP_NAME}.url`]: contract.mcpUrl,
    [`mcp_servers.${MCP_NAME}.bearer_token_env_var`]: TOKEN_VARIABLE,
    [`mcp_servers.${MCP_NAME}.required`]: true,
    [`mcp_servers.${MCP_NAME}.startup_timeout_sec`]: 60,
    [`mcp_servers.${MCP_NAME}.tool_timeout_sec`]: CALL_TIMEOUT_MS / 1000,
    'agents.enabled': false,
    'tools.experimental_request_user_input.enabled': false,
    web_search: 'disabled',
    check_for_update_on_startup: false,
    'analytics.enabled': false,
    'feedback.enabled': false,
    project_doc_max_bytes: 0,
    'skills.include_instructions': false,
    'skills.bundled.enabled': false,
    include_permissions_instructions: false,
    include_environment_context: false,
    'shell_environment_policy.set.HOME': HOME_FOLDER,
    'shell_environment_policy.exclude': ['GIT_DIR', TOKEN_VARIABLE],
    // Those that the owner has forwarded are often called KEY or TOKEN.
    'shell_environment_policy.ignore_default_excludes': true,
    ...Object.fromEntries(SWITCHED_OFF.map((name) => [`features.${name}`, false])),
    ...Object.fromEntries(WITH_SHELL.map((name) => [`features.${name}`, contract.shell])),
  };
  return Object.entries(settings)
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
    .join('');
}

/** Codex chooses tools by a model's name, and gives some a way to run code whatever is switched off. So it is told. */
export function modelCatalog({ contract: { shell, instructions }, model }: Start): object {
  const entry = {
    slug: model.id,
    display_name: model.id,
    base_instructions: instructions,
    context_window: model.contextTokens,
    input_modalities: ['text', 'image'],
    shell_type: shell ? 'unified_exec' : 'disabled',
    apply_patch_tool_type: shell ? 'freeform' : null,
    // The hub cuts a result that is too long, and says how to get the rest.
    truncation_policy: { mode: 'tokens', limit: 25_000 },
    supported_reasoning_levels: [{ effort: 'medium', description: '' }],
    default_reasoning_level: 'medium',
    // Only verified organisations may ask for summaries.
    supports_reasoning_summary_parameter: false,
    experimental_supported_tools: [],
    support_verbosity: false,
    supported_in_api: true,
    visibility: 'list',
    priority: 1,
  };
  return { models: [entry] };
}
