// An old home's model and MCP servers as this hub's variables, with what is secret kept apart.
import { readClientFile } from '../../hub/config/client-file.ts';
import { HOSTED_PROVIDERS } from '../../hub/config/models.ts';
import type { Environment } from '../../hub/config/reader.ts';
import { reservedWordOf, serverVariable } from '../../hub/config/servers.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Values } from '../setup/interview.ts';
import type { Home } from './home.ts';

export interface OldModel {
  provider: string;
  id: string;
  url?: string;
  key?: string;
  /** The protocol that its address speaks, if that is not OpenAI's chat completions. */
  otherProtocol?: string;
}

const SECRET_SIGNS = [
  // A login or a query in an address.
  /:\/\/[^/\s]*@|\w:[^/\s]+@|:\/\/\S*\?/,
  // An option that takes one.
  /key|token|secret|pass|pwd|auth|bearer|credential|cookie|\s'?-[pk]/i,
  // What looks random. Hosted servers often have a UUID in the path as their only lock.
  /(?=[a-z_]*\d)\w{16}|[\da-f]{8}(-[\da-f]{4}){3}/i,
  /(?=[\w-]{20})([a-z\d_-]*[A-Z]){4}/,
];
const mayHoldSecret = (text: string): boolean => SECRET_SIGNS.some((sign) => sign.test(text));
/** Such as `READ_ONLY=true`, without which a server would do more than it did. */
const SWITCH = /^(true|false|yes|no|on|off|\d)$/i;

const UNFILLED = /\$\{[^}]+\}/;

export const hostedName = (provider: string): string => provider.toLowerCase().replace(/^google$/, 'gemini');

export function addModel(home: Home, { provider, id, url, key, otherProtocol }: OldModel, fallback = false): void {
  const name = hostedName(provider);

  const label = fallback ? 'The fallback model' : 'The model';
  if (HOSTED_PROVIDERS.has(name)) {
    const prefix = name.toUpperCase();
    // A proxy's key goes only with its address. A provider's address may be left over from an earlier model.
    const isProxy = [...HOSTED_PROVIDERS.values()].every(
      ({ baseUrl }) => URL.parse(baseUrl)?.host !== URL.parse(url ?? '')?.host,
    );
    const address: Values = url && isProxy ? { [`${prefix}_BASE_URL`]: url } : {};
    if (key) home.settings.push({ label: `The ${name} key`, secrets: { [`${prefix}_API_KEY`]: key, ...address } });
    const values = { [fallback ? 'MODEL_FALLBACK' : 'MODEL']: `${name}/${id}` };
    return void home.settings.push({ label, values, rivals: fallback ? [] : ['AI_MODEL'] });
  }
  if (fallback || !url || otherProtocol) {
    const what = otherProtocol ? `the protocol ${otherProtocol} of` : 'the provider of';
    throw new Refusal(`The import does not carry ${what} ${provider}/${id}. "hubbub setup model" chooses one.`);
  }
  const values = { AI_PROVIDER_URL: url, AI_MODEL: id };
  const secrets: Values = key ? { AI_API_KEY: key } : {};
  const parts = mayHoldSecret(url) ? { secrets: { ...values, ...secrets } } : { values, secrets };
  home.settings.push({ label, ...parts, rivals: ['MODEL'] });
}

/** `entry` is as an MCP client writes it. It is only turned into text: nothing starts the server. */
export function addServer(home: Home, original: string, entry: object, variables: Environment): void {
  const text = JSON.stringify({ mcpServers: { [original]: entry } });
  const [server] = readClientFile(text, variables);
  const [unfilled] = readClientFile(text, {});
  if (!server) return;
  const name = (reservedWordOf(server.stem.toLowerCase()) ? `MY_${server.stem}` : server.stem).toLowerCase();
  const label = `The MCP server ${name}`;
  home.left.push(
    ...server.notes.map(
      (note) =>
        `${label}: ${note.replace(/^left out: /, '').replace(/^replace (.*) with its value$/, '$1 has no value. Set it, and import again')}.`,
    ),
  );
  const kind = ['COMMAND', 'URL'].find((suffix) => server.values[suffix]);
  if (!kind || UNFILLED.test(server.values[kind] ?? '')) return;

  const reach = server.values[kind] ?? '';
  const allSecret = mayHoldSecret(reach) || reach !== unfilled?.values[kind];
  const [values, secrets]: [Values, Values] = [{}, {}];
  for (const [suffix, value] of Object.entries(server.values)) {
    // What is not written can be added by a later run, once the variable is set.
    if (UNFILLED.test(value)) continue;
    const secret = allSecret || (/^(ENV|HEADER)_/.test(suffix) && !SWITCH.test(value));
    (secret ? secrets : values)[serverVariable(name, suffix)] = value;
  }
  const rivals = ['COMMAND', 'URL', 'IMAGE'].filter((suffix) => suffix !== kind);
  home.settings.push({ label, values, secrets, rivals: rivals.map((suffix) => serverVariable(name, suffix)) });
}

/** The device of a session that has used encryption cannot be taken over, since its keys stay with the old agent. */
export function addMatrix(
  home: Home,
  { url, token, encrypted }: { url?: string; token?: string; encrypted: boolean },
): void {
  if (url && token && !encrypted)
    home.settings.push({ label: 'Matrix', secrets: { MATRIX_HOMESERVER_URL: url, MATRIX_ACCESS_TOKEN: token } });
  else home.left.push('Matrix: Hubbub needs a session of its own. "hubbub setup channel" logs in to the same account.');
}
