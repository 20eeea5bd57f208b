// An app that previews a link fetches its address unasked, with whatever a model has put in it. Where a message cannot
// switch that off, its addresses are shown in a form that no app follows.

/** A scheme, a domain, or a path after a number: apps make a link of each. */
const ADDRESS = /:\/\/|\.\p{L}[\p{L}\p{M}]|\.[^./]*\//u;
/** A character reference can spell any part of an address. */
const REFERENCE = /&(?!(?:amp|lt|gt|quot|nbsp|#39);)#?\w+;?/;

/** The HTML with each address set as code, where apps look for no links. All its text must be escaped. */
export function addressesAsCode(html: string): string {
  return html.replace(/<code[ >].*?<\/code>|<[^>]*>|([^\s<(][^\s<]*)/gs, (found, word?: string) => {
    if (!word || !(ADDRESS.test(word) || REFERENCE.test(word))) return found;
    const [stop = ''] = (word.includes('(') ? /[.,:!?]$/ : /\)?[.,:!?]$|\)$/).exec(word) ?? [];
    return `<code>${word.slice(0, word.length - stop.length)}</code>${stop}`;
  });
}

/** For a plain copy beside the HTML, which some apps search for links although they do not show it. */
export function withoutSchemes(text: string): string {
  return text.replace(/(?<=https?):(?=\/\/)/gi, '[:]');
}

/** For a draft, which nobody copies from: each address gets signs that only look the same. The length stays. */
export function withLookalikeAddresses(text: string): string {
  return text.replace(/\S+/g, (word) =>
    ADDRESS.test(word) ? word.replaceAll('.', '\ua4f8').replaceAll(':', '\ua789') : word,
  );
}
