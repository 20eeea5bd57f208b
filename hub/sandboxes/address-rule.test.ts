import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { webAddress } from '../access/addresses.ts';
import { SEEDED, unlessRefused } from '../../test/support/properties.ts';
import { serve } from '../../test/support/serve.ts';
import { AddressRule, isPublicAddress } from './address-rule.ts';
import { download } from '../../servers/web/download.ts';

const NONE = { allowedHosts: [], onlyAllowedHosts: false };
const answering =
  (...addresses: string[]) =>
  async () =>
    addresses.map((address) => ({ address, family: 4 }));

test('only addresses of the public internet are public', () => {
  const v4 = '0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255';
  const v6 = ':: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 ::7f00:1 64:ff9b::a00:1 2002:a00:1::1 nonsense';
  expect(`${v4} ${v6}`.split(' ').filter(isPublicAddress)).toEqual([]);
  const open = ['8.8.8.8', '172.32.0.1', '2606:4700::1', '::ffff:8.8.8.8', '64:ff9b::808:808'];
  expect(open.filter(isPublicAddress)).toEqual(open);
});

test('only http and https are addresses, and a bare host means https', () => {
  for (const written of ['file:///notes.txt', '/notes.txt', 'javascript:void(0)', 'view-source:http://site.test', ''])
    expect(() => webAddress(written)).toThrow('not a web address');
  expect(webAddress('site.test:8443/a').href).toBe('https://site.test:8443/a');
});

test('any text is refused with a sentence, or is an http address that reads the same again', async () => {
  const piece = fc.constantFrom(
    ...'http: https: file: data: // / \\ : @ . # ? [ ] 80 a.test ::1 %2f é'.split(' '),
    ' ',
    '\t',
  );
  const property = fc.property(fc.string({ unit: piece }), (written) => {
    const url = unlessRefused(() => webAddress(written));
    if (!url) return;
    expect(url.href).toMatch(/^https?:\/\/[^/]/);
    expect(webAddress(url.href).href).toBe(url.href);
  });
  await fc.assert(property, SEEDED);
});

test('an address of a private network is refused however it is spelled', async () => {
  const networks = [
    '0.0.0.0/8',
    '10.0.0.0/8',
    '100.64.0.0/10',
    '127.0.0.0/8',
    '169.254.0.0/16',
    '172.16.0.0/12',
    '192.168.0.0/16',
  ];
  const rule = new AddressRule(NONE, () => Promise.reject(new Error('an address needs no lookup')));
  const property = fc.asyncProperty(fc.constantFrom(...networks), fc.nat(), async (network, offset) => {
    const [start = '', bits] = network.split('/');
    const number = Buffer.from(start.split('.').map(Number)).readUInt32BE() + (offset % 2 ** (32 - Number(bits)));
    const bytes = [24, 16, 8, 0].map((shift) => (number >>> shift) & 255);
    const groups = `${(number >>> 16).toString(16)}:${(number & 0xffff).toString(16)}`;
    const v4 = [
      bytes.join('.'),
      number,
      `0x${number.toString(16)}`,
      bytes.map((byte) => `0${byte.toString(8)}`).join('.'),
    ];
    const v6 = [`::ffff:${groups}`, `::${groups}`, `64:ff9b::${groups}`, `2002:${groups}::1`].map(
      (each) => `[${each}]`,
    );
    for (const host of [...v4, ...v6])
      await expect(rule.admit(webAddress(`http://site.test@${host}/`))).rejects.toThrow('local or private');
  });
  await fc.assert(property, { ...SEEDED, numRuns: 100 });
});

test('one private answer refuses a name, unless its host and port are listed and the caller is no guest', async () => {
  const allowedHosts = [{ host: 'nas.test', port: 443 }];
  const rule = new AddressRule({ ...NONE, allowedHosts }, answering('8.8.8.8', '10.0.0.1'));
  await expect(rule.admit(webAddress('site.test'))).rejects.toThrow('WEB_ALLOWED_HOSTS');
  await expect(rule.admit(webAddress('nas.test:22'))).rejects.toThrow('private');
  await expect(rule.admit(webAddress('nas.test'), { guest: true })).rejects.toThrow('guest');
  await expect(rule.admit(webAddress('nas.test'))).resolves.toBeTypeOf('function');
});

test('the connection goes to the address that was checked, with no second lookup', async () => {
  const site = await serve(({ headers }, response) => response.end(headers.host));
  onTestFinished(async () => {
    await site.close();
  });
  const resolve = vi.fn(answering('127.0.0.1'));
  const rule = new AddressRule({ ...NONE, allowedHosts: [{ host: 'site.test' }] }, resolve);
  const url = new URL(site.url.replace('127.0.0.1', 'site.test'));
  expect((await download(url, { rule, guest: false, signal: new AbortController().signal })).text).toBe(url.host);
  expect(resolve).toHaveBeenCalledOnce();
});
