import { expect, test } from 'vitest';
import { readSettings } from './settings.ts';

const read = (values: Record<string, string>, prefix = 'MAIL_MY_BOX_') => {
  const environment = Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + name, value]));
  return readSettings({ environment, cwd: '/nowhere' });
};
const PASSWORD = 'an-app-password';

test.for([
  ['Ann@GMail.com', 'imap.gmail.com', 'smtp.gmail.com', true],
  ['ann@me.com', 'imap.mail.me.com', 'smtp.mail.me.com', false],
  ['ann@fastmail.fm', 'imap.fastmail.com', 'smtp.fastmail.com', false],
] as const)('%s needs only its password', ([USERNAME, imap, smtp, filesSent]) => {
  const { mail, problems, secrets } = read({ USERNAME, PASSWORD });
  expect(mail.accounts).toMatchObject([{ name: 'my_box', imap: { host: imap }, smtp: { host: smtp }, filesSent }]);
  expect([problems, secrets.hide(PASSWORD)]).toEqual([[], '[secret]']);
});

test("a password for a server of one's own is sent to no other", () => {
  const { mail } = read({ USERNAME: 'ann@gmail.com', PASSWORD, IMAP_ADDR: 'mail.example.org' });
  expect(mail.accounts).toMatchObject([{ smtp: undefined, filesSent: false }]);
});

test("a company's address with a Microsoft login gets Microsoft 365's servers", () => {
  const { mail } = read({
    USERNAME: 'ann@example.org',
    CLIENT_ID: 'app',
    REFRESH_TOKEN: 'token',
    TENANT: 'example.org',
  });
  const client = { tokenUrl: 'https://login.microsoftonline.com/example.org/oauth2/v2.0/token' };
  expect(mail.accounts).toMatchObject([
    { smtp: { host: 'smtp.office365.com' }, login: { oauth: { client } }, filesSent: true },
  ]);
});

test.for([
  [{ USERNAME: 'ann@hotmail.com', PASSWORD }, 'Outlook.com takes no password. Sign in with "hubbub setup mail"'],
  [{ USERNAME: 'ann@example.org', PASSWORD }, 'MAIL_MY_BOX_IMAP_ADDR: Set it too'],
  [{ USERNAME: 'ann@gmail.com' }, 'MAIL_MY_BOX_PASSWORD: Set it too'],
  [{ USERNAME: 'ann@outlook.com', REFRESH_TOKEN: 'token' }, 'MAIL_MY_BOX_CLIENT_ID: Set it too'],
  [{ USERNAME: 'ann', PASSWORD, IMAP_ADDR: 'mail.example.org' }, 'MAIL_MY_BOX_FROM: Set it too'],
] as const)('%j names what to mend', ([values, mend]) => {
  expect(read(values).problems).toEqual([expect.stringContaining(mend)]);
});

test('the email channel stays off until one of its servers is named', () => {
  expect(read({ USERNAME: 'hub@gmail.com', PASSWORD }, 'EMAIL_')).toMatchObject({ email: undefined, problems: [] });
});
