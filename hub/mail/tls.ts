import type { MailAccountSettings, MailServer } from '../config/mail.ts';

export function tlsMend({ variable }: MailAccountSettings): string {
  return `Check the port and the certificate. To trust one of your own, start the hub with NODE_EXTRA_CA_CERTS naming its file; ${variable}_ALLOW_PLAINTEXT=true allows a server without TLS.`;
}

interface TlsOptions {
  host: string;
  port: number;
  secure: boolean;
  /** STARTTLS has to succeed before the password is sent. Otherwise it is used where it is offered. */
  requireTLS: boolean;
  tls: { rejectUnauthorized: boolean };
}

export function tlsOptions({ host, port, implicitTls, loopback }: MailServer, allowPlaintext: boolean): TlsOptions {
  const requireTLS = !implicitTls && !loopback && !allowPlaintext;
  return { host, port, secure: implicitTls, requireTLS, tls: { rejectUnauthorized: !loopback } };
}
