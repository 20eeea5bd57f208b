import type { Reader } from './reader.ts';
import { text, urlWithoutLogin } from './values.ts';

export interface TtsSettings {
  /** Without `/v1`. */
  url: string;
  model?: string;
  voice?: string;
  key?: string;
}

export interface MediaSettings {
  /** The server of stable-diffusion.cpp, without a path. */
  sdcppUrl?: string;
  tts?: TtsSettings;
}

export function readMedia(read: Reader): MediaSettings {
  const url = read.get('TTS_URL', urlWithoutLogin)?.replace(/\/v1(\/audio\/speech)?$/, '');
  const tts = {
    model: read.get('TTS_MODEL', text),
    voice: read.get('TTS_VOICE', text),
    key: read.secret('TTS_API_KEY'),
  };
  return {
    sdcppUrl: read.get('SDCPP_URL', urlWithoutLogin)?.replace(/(\/sdcpp)?\/v1$/, ''),
    tts: url ? { url, ...tts } : undefined,
  };
}
