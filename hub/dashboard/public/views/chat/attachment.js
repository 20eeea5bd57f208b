// A message's file. It has no address on the hub: the page fetches its bytes, and never gives them a type that a
// browser would run, as it would HTML or SVG.
/** @import { ChatFile } from '../../../chat.ts' */
import { useEffect, useRef, useState } from 'preact/hooks';
import { dataOf } from '../../api.js';
import { button } from '../../controls.js';
import { h } from '../../dom.js';
import { size } from '../../format.js';

const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;
const PLAYABLE = /^(audio\/(mpeg|mp4|ogg|wav|x-wav|webm|flac)|video\/(mp4|webm))$/;
const MOST_UNASKED_BYTES = 5 * 2 ** 20;
/** A browser reads a download's address some time after the click. */
const DOWNLOAD_MS = 60_000;

/** Pictures load one at a time, to leave the browser's other connections free. */
let loading = Promise.resolve();

/**
 * @param {ChatFile} file
 * @param {string} type
 */
async function addressOf({ id }, type) {
  const binary = atob((await dataOf('admin_file', { id })).base64);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  return URL.createObjectURL(new Blob([bytes], { type }));
}

/** @param {ChatFile} file */
async function download(file) {
  const href = await addressOf(file, 'application/octet-stream');
  Object.assign(document.createElement('a'), { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

/** @param {{ file: ChatFile }} props */
export function Attachment({ file }) {
  const { name, mime, bytes } = file;
  const element = useRef(/** @type {HTMLDivElement | null} */ (null));
  const [src, setSource] = useState('');
  const picture = PICTURE.test(mime);
  const show = async () => setSource(await addressOf(file, mime));
  useEffect(() => () => URL.revokeObjectURL(src), [src]);
  useEffect(() => {
    if (!picture || bytes === undefined || bytes > MOST_UNASKED_BYTES || !element.current) return undefined;
    const sight = new IntersectionObserver((seen) => {
      if (!seen.some(({ isIntersecting }) => isIntersecting)) return;
      sight.disconnect();
      // If it fails, its button is still there, and says why.
      loading = loading.then(() => (element.current ? show() : undefined)).catch(() => {});
    });
    sight.observe(element.current);
    return () => sight.disconnect();
  }, []);

  const verb = picture ? 'Show' : 'Play';
  const buttons = bytes !== undefined && [
    !src && (picture || PLAYABLE.test(mime)) && button(verb, show, { name: `${verb} ${name}` }),
    button('Download', () => download(file), { name: `Download ${name}` }),
  ];
  const player = () => h(mime.startsWith('video/') ? 'video' : 'audio', { src, controls: true, autoplay: true });
  return h(
    'div',
    { ref: element, class: 'attachment' },
    src && (picture ? h('img', { src, alt: name }) : player()),
    h(
      'div',
      'row',
      h('span', {}, name, ' ', h('span', 'muted', bytes === undefined ? 'no longer kept' : size(bytes))),
      buttons,
    ),
  );
}
