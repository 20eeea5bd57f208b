// A service that needs no key is still somebody who reads every query. None is asked anything before the owner's yes.
import { KEYLESS_SEARCH } from '../../hub/config/web.ts';
import { checkSearch } from '../../servers/web/search.ts';
import type { Interview, Values } from './interview.ts';

interface Offer {
  label: string;
  /** Nothing, if the owner would rather not. */
  ask(interview: Interview): Promise<Values | undefined>;
}

function keyless(kind: keyof typeof KEYLESS_SEARCH, terms: string): [string, Offer] {
  const { name, url } = KEYLESS_SEARCH[kind];
  const ask = async (interview: Interview): Promise<Values | undefined> => {
    const { host } = new URL(interview.settings({ SEARCH_PROVIDER: kind }).web.search?.url ?? url);
    const what = "every query that an agent writes, which can hold private words, and this machine's IP address";
    interview.say('info', `${host} will get ${what}.\n${terms}`);
    return (await interview.confirm(`Send searches to ${name}?`, { suggestion: false })) ? {} : undefined;
  };
  return [kind, { label: `${name}: free, needs no key; queries go to ${new URL(url).host}`, ask }];
}

const OFFERS = new Map<string, Offer>([
  keyless('parallel', "Using it accepts Parallel's customer terms. It is meant for light use."),
  keyless('exa', "Exa's terms apply, and it limits the free searches of a day."),
  [
    'searxng',
    {
      label: 'SearXNG: your own server, which passes queries on to the engines that it is set to',
      async ask(interview) {
        const suggestion = interview.settings({ SEARCH_PROVIDER: 'searxng' }).web.search?.url;
        return { SEARCH_URL: await interview.askSetting('SEARCH_URL', { message: "SearXNG's address", suggestion }) };
      },
    },
  ],
  [
    'brave',
    {
      label: 'Brave Search: needs a key; queries go to api.search.brave.com',
      ask: async (interview) => ({
        BRAVE_API_KEY: await interview.askSetting('BRAVE_API_KEY', { message: "Paste Brave's key", secret: true }),
      }),
    },
  ],
]);

export async function askForSearch(interview: Interview): Promise<Values> {
  const current = interview.settings().web.search;
  const labels = [...OFFERS].map(([kind, { label }]) => [kind, label] as const);
  const choices = current
    ? [['none', `Keep ${current.kind}`] as const, ...labels]
    : [...labels, ['none', 'Not now ("hubbub setup search" asks again)'] as const];
  for (;;) {
    const chosen = await interview.choose('How should agents search the web?', choices);
    const offer = OFFERS.get(chosen);
    if (!offer) return {};
    const answers = await offer.ask(interview);
    if (!answers) continue;
    const values = { SEARCH_PROVIDER: chosen, ...answers };
    const { state, detail = '' } = await interview.during('Searching', checkSearch(interview.settings(values).web));
    interview.say(state === 'ok' ? 'success' : 'error', detail);
    if (state === 'ok') return values;
  }
}
