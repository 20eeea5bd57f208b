// Changes that make a request acceptable to a provider which would refuse it, or has.
import { z } from 'zod';
import { parseJson } from '../runtime/text.ts';
import { providerWords, TOO_LONG, type Failure } from './failures.ts';
import type { ChatPart, ChatRequest } from './harmless.ts';

/** Less than this is no room for an answer. */
const LEAST_OUTPUT_TOKENS = 256;
const OUTPUT_FIELDS = ['max_tokens', 'max_completion_tokens', 'max_output_tokens'];
/** Groq and OpenAI count the longest answer that a request allows against the tokens of a minute. */
const OVER_RATE = /Request too large.*Limit (\d+), Requested ~?(\d+)/;
const OVER_MOST =
  /(?:can only afford|max_\w*tokens.*?(?:less than or equal to|at most|valid range[^[]*\[1,|\d >)) `?(\d+)/i;
const ABOUT_FILES = /image|vision|multimodal|content|\bfile|document|message format/i;

/** The body with as long an answer as the refusal allows, if a shorter one is all that it takes. */
export function withShorterAnswer(body: Buffer | string, failure: Failure): string | undefined {
  const words = providerWords(failure.body, 1000);
  const [, limit, requested] = OVER_RATE.exec(words) ?? [];
  const [, most] = OVER_MOST.exec(words) ?? [];
  if (!limit && !most) return undefined;
  const request = z.record(z.string(), z.unknown()).safeParse(parseJson(body.toString())).data ?? {};
  const field = OUTPUT_FIELDS.find((name) => typeof request[name] === 'number') ?? '';
  const asked = Number(request[field]);
  const allowed = most ? Number(most) : asked - (Number(requested) - Number(limit));
  if (!(allowed >= LEAST_OUTPUT_TOKENS && allowed < asked)) return undefined;
  return JSON.stringify({ ...request, [field]: allowed });
}

/** Gemini knows no part for a file, and reads a PDF that is given as an image. */
export function withFilesAsImages(request: ChatRequest): ChatRequest {
  return withParts(request, (parts) =>
    parts.map((part) => (part.type === 'file' ? { type: 'image_url', image_url: { url: part.file.file_data } } : part)),
  );
}

/** The request with `note` in place of its documents, or else of its images, if the refusal may be of those. */
export function withoutFiles(request: ChatRequest, failure: Failure, note: string): ChatRequest | undefined {
  const words = providerWords(failure.body);
  if (![400, 415, 422].includes(failure.status) || !ABOUT_FILES.test(words) || TOO_LONG.test(words)) return undefined;
  const parts = (request.messages ?? []).flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const refused = ['file', 'document_url', 'image_url'].find((type) => parts.some((part) => part.type === type));
  if (!refused) return undefined;
  return withParts(request, (own) => {
    const kept = own.filter(({ type }) => type !== refused);
    return kept.length < own.length ? [{ type: 'text', text: note }, ...kept] : own;
  });
}

/** A message that is left with text alone becomes a string, as models without vision demand. */
function withParts(request: ChatRequest, change: (parts: ChatPart[]) => ChatPart[]): ChatRequest {
  const messages = request.messages?.map((message) => {
    if (!Array.isArray(message.content)) return message;
    const parts = change(message.content);
    const texts = parts.flatMap((part) => (part.type === 'text' ? part.text : []));
    return { ...message, content: texts.length === parts.length ? texts.join('\n\n') : parts };
  });
  return { ...request, messages };
}
