// Files to and from the homeserver's media store, encrypted where the room is.
import { readFile } from 'node:fs/promises';
import { Attachment, EncryptedAttachment } from '@matrix-org/matrix-sdk-crypto-wasm';
import { z } from 'zod';
import { MINUTE_MS } from '../../runtime/clock.ts';
import { errorCode, Refusal } from '../../runtime/errors.ts';
import { parseJson } from '../../runtime/text.ts';
import { SendRefused, type OutgoingFile } from '../channel.ts';
import { bytesOf } from '../download.ts';
import { textContent } from './contents.ts';
import { isRefusal, jsonOf, unlessRefused, type Homeserver } from './homeserver.ts';

const TRANSFER = { timeoutMs: 5 * MINUTE_MS };
const fields = z.record(z.string(), z.unknown());
const mediaConfig = z.object({ 'm.upload.size': z.number() });
const reference = z.object({ url: z.string(), secret: fields.optional() });

export async function download(homeserver: Homeserver, ref: string, maxBytes: number): Promise<Uint8Array> {
  const { url, secret } = reference.parse(parseJson(ref));
  // The sender wrote this address, and the request carries the hub's token.
  const [, id] = /^mxc:\/\/([\w[][\w.:[\]-]*\/[\w-]+)$/.exec(url) ?? [];
  if (!id) throw new Refusal('That file has no valid Matrix address. Please send it again.');
  const response = await homeserver.open(`/_matrix/client/v1/media/download/${id}`, TRANSFER).catch(unlessRefused);
  if (!response) throw new Refusal('The homeserver no longer has that file. Please send it again.');
  const bytes = await bytesOf(response, maxBytes);
  try {
    return secret ? Attachment.decrypt(new EncryptedAttachment(bytes, JSON.stringify(secret))) : bytes;
  } catch {
    throw new Refusal('That file is damaged, or does not fit its key. Please send it again.');
  }
}

/** Resolves with the content of the message that shows the file. */
export async function upload(
  homeserver: Homeserver,
  { path, name, mime, voice, durationMs: duration, width: w, height: h }: OutgoingFile,
  encrypted: boolean,
): Promise<object> {
  try {
    const bytes = await readFile(path);
    // Synapse drops the connection of a much larger upload, which would be tried again for ever.
    const limit = await uploadLimit(homeserver);
    if (bytes.length > limit) return apology(name, `The homeserver takes at most ${limit.toLocaleString('en')} bytes`);
    const msgtype = `m.${/^(image(?!\/svg)|audio|video)/.exec(mime)?.[1] ?? 'file'}`;
    const info = { mimetype: mime, size: bytes.length, duration, w, h };
    const spoken = voice && {
      'org.matrix.msc3245.voice': {},
      // Its levels go up to 1,024.
      'org.matrix.msc1767.audio': { duration, waveform: voice.waveform.map((level) => level * 4) },
    };
    const shown = { msgtype, body: name, filename: name, info, ...spoken };
    if (!encrypted) return { ...shown, url: await store(homeserver, bytes, mime, name) };
    const { encryptedData, mediaEncryptionInfo = '' } = Attachment.encrypt(bytes);
    const url = await store(homeserver, encryptedData, 'application/octet-stream');
    return { ...shown, file: { ...fields.parse(parseJson(mediaEncryptionInfo)), url } };
  } catch (error) {
    if (errorCode(error) === 'ENOENT') throw new SendRefused(`${name} is no longer in the data folder.`);
    if (!isRefusal(error)) throw error;
    return apology(name, error.message);
  }
}

const apology = (name: string, why: string): object => textContent({ note: `I could not send ${name}. ${why}.` });

/** In bytes. A homeserver need not name one. */
async function uploadLimit(homeserver: Homeserver): Promise<number> {
  const config = await homeserver.doRequest('GET', '/_matrix/client/v1/media/config').catch(() => undefined);
  return mediaConfig.safeParse(config).data?.['m.upload.size'] ?? Infinity;
}

/** Resolves with the file's address. The SDK's own upload gives up after a minute, too soon for a slow line. */
async function store(
  homeserver: Homeserver,
  payload: Uint8Array,
  contentType: string,
  filename?: string,
): Promise<string> {
  const path = `/_matrix/media/v3/upload${filename ? `?${new URLSearchParams({ filename }).toString()}` : ''}`;
  const response = await homeserver.open(path, { ...TRANSFER, method: 'POST', payload, contentType });
  return z.object({ content_uri: z.string() }).parse(await jsonOf(response)).content_uri;
}
