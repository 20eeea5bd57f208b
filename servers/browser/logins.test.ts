import { expect, test } from 'vitest';
import { mayBeLoggedIn } from './logins.ts';

const url = new URL('https://app.shop.co.uk/cart');

test.each([
  ['_ga_X1', '.shop.co.uk', false],
  ['OptanonConsent', 'app.shop.co.uk', false],
  ['sid', 'other.co.uk', false],
  ['sid', 'api.shop.co.uk', true],
  ['never-heard-of', 'app.shop.co.uk', true],
  ['consent_session', 'app.shop.co.uk', true],
])('a cookie %s of %s is a login: %s', (name, domain, expected) => {
  expect(mayBeLoggedIn(url, { cookies: [{ name, domain }], entries: [] })).toBe(expected);
});

test("a token in the page's storage is a login, and a short setting is none", () => {
  const loggedIn = (name: string, chars: number) => mayBeLoggedIn(url, { cookies: [], entries: [{ name, chars }] });
  expect([loggedIn('jwt', 200), loggedIn('sidebar', 4)]).toEqual([true, false]);
});
