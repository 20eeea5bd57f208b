// Whether a group may be logged in at a site. No browser can know, so all that a site has stored counts as a login,
// except what is known to be none.
import { getDomain } from 'tldts';

/** Names under which analytics, advertising, consent banners, bot checks and display settings are kept. */
const NO_LOGIN = new RegExp(
  `^(${[
    '_ga(_.+)?|_gid|_gat(_.+)?|_gac_.+|_gcl_.+|__utm[a-z]|__gads|__gpi|__eoi|_fb[pc]|_uet[sv]id.*|_cl[cs]k|_ttp',
    '_hj.+|_pk_.+|_ym_.+|_pin_unauth|_parsely_.+|_chartbeat.*|AMCVS?_.+|s_(cc|sq|vi|fid)|ajs_anonymous_id|__hs(tc|sc|src)|hubspotutk',
    'Optanon(Consent|AlertBoxClosed)|(eu|eupub|addtl_|cookie[-_]?|cookieyes-|gdpr[-_]?)?consent(-v2|_status|UUID|Date)?',
    'cookielawinfo-.+|cookies?[-_]?(accepted|notice|banner|policy|preferences)(_accepted)?|cmplz_.+|didomi_token|usprivacy|SOCS',
    '__cf_bm|_cfuvid|cf_clearance|__cflb|AWSALB(CORS)?|ak_bmsc|bm_s[vz]|_abck|datadome',
    'WMF-(Last-Access(-Global)?|Uniq|DP)|GeoIP|NetworkProbeLimit',
    'lang|language|locale|theme|color[-_]?(mode|scheme)|tz|timezone|currency|country',
  ].join('|')})$`,
  'i',
);
/** Pages keep many small settings in their storage, and no token is this short. */
const TOKEN_CHARS = 16;

export interface Stored {
  /** All of the profile's. */
  cookies: { name: string; domain: string }[];
  /** The entries of the page's local and session storage. A database counts as a long one. */
  entries: { name: string; chars: number }[];
}

export function mayBeLoggedIn({ hostname }: URL, { cookies, entries }: Stored): boolean {
  // A page on app.example.org is often logged in by a cookie of api.example.org.
  const domainOf = (host: string): string => getDomain(host, { allowPrivateDomains: true }) ?? host;
  const domain = domainOf(hostname);
  return [
    ...cookies.filter((cookie) => domainOf(cookie.domain.replace(/^\./, '')) === domain),
    ...entries.filter(({ name, chars }) => chars >= TOKEN_CHARS || /auth|token|session|login|user/i.test(name)),
  ].some(({ name }) => !NO_LOGIN.test(name));
}
