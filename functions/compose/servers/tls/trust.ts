import { createHash, X509Certificate } from 'node:crypto';

/** Authorities, each named by a digest of its public key, which a renewal keeps. */
export interface Trust {
  /** The authorities that signed the certificates that the servers show. */
  issuers: string[];
  trusted: string[];
}

/** Stands for all of the image's authorities, which cannot be seen from here. */
const SYSTEM = 'system';

export function certificatesIn(pem: string | undefined): X509Certificate[] {
  const blocks = pem?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

function nameOf({ publicKey }: X509Certificate): string {
  return createHash('sha256')
    .update(publicKey.export({ type: 'spki', format: 'der' }))
    .digest('hex')
    .slice(0, 12);
}

export function trustOf(chain: X509Certificate[], authorities: X509Certificate[], trustsSystem: boolean): Trust {
  const vouches = (authority: X509Certificate): boolean =>
    chain.some(
      (link) =>
        link.raw.equals(authority.raw) || (link.issuer === authority.subject && link.verify(authority.publicKey)),
    );
  const issuer = authorities.find(vouches);
  return {
    issuers: [issuer ? nameOf(issuer) : SYSTEM],
    trusted: [...new Set([...authorities.map(nameOf), ...(trustsSystem ? [SYSTEM] : [])])].sort(),
  };
}
