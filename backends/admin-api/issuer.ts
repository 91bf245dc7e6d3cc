const DISCOVERY = '/.well-known/openid-configuration';

export const discoveryUrlOf = (issuer: string): string => issuer + DISCOVERY;

/** With no slash at the end, since neither server keeps one. */
export const issuerIn = (url: string): string =>
  url.replace(/\/+$/, '').replace(/\/+\.well-known\/openid-configuration$/, '');
