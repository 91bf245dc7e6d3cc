import { createHash, createHmac } from 'node:crypto';
import { variableIn } from '../../../schemas/tenant/erasure.ts';
import { parseJson } from '../../../schemas/values/json.ts';
import { GROUP, type KubeObject } from '../../../schemas/resource.ts';
import { isOlder } from '../../../schemas/tenant/rustfs-image.ts';
import type { Variable } from '../../../schemas/tenant/servers.ts';
import { ROOT_KEY_VARIABLES, RPC_SECRET_VARIABLE } from '../../../schemas/tenant/startup-checks.ts';
import type { Verdict } from '../../../schemas/status.ts';
import type { Lookup } from '../observed.ts';
import { secretKeyOf } from './pods/pod-secrets.ts';
import type { Trust } from './tls/trust.ts';
import { failed } from '../verdicts.ts';

export const PEERS_ANNOTATION = `${GROUP}/peers`;

/** What servers must agree on in order to talk, beside the list of pools. It is recorded on each StatefulSet. */
export interface Peers extends Trust {
  /** A digest of what they sign their calls with. */
  secret: string;
}

export const PUBLIC_KEY = 'rustfsadmin';

export function valueOf(variable: Variable, related: Lookup): string | undefined {
  const source = secretKeyOf(variable);
  return (source ? related.secretValue(source.name, source.key) : variable.value)?.trim();
}

/** Where a person finds the variable's value. */
export function sourceOf(variable: Variable): string {
  const source = secretKeyOf(variable);
  return source ? `"${source.key}" in Secret ${source.name}` : `${variable.name} in spec.env`;
}

/** The RPC secret, or else the root key that RustFS derives one from. */
function signingVariables(env: Variable[], related: Lookup): Variable[] {
  const own = variableIn(env, RPC_SECRET_VARIABLE);
  if (own && valueOf(own, related) !== '') return [own];
  return ROOT_KEY_VARIABLES.flatMap((names) => names.map((name) => variableIn(env, name)).find(Boolean) ?? []);
}

export function refusePublicKey(env: Variable[], image: string, related: Lookup): Verdict | undefined {
  // Up to beta.10 the access key may be anything.
  const matters = ({ name }: Variable): boolean =>
    !isOlder(image, ':1.0.0-beta.11') || !ROOT_KEY_VARIABLES[0]?.includes(name);
  const variable = signingVariables(env, related)
    .filter(matters)
    .find((candidate) => valueOf(candidate, related) === PUBLIC_KEY);
  if (!variable) return undefined;
  return failed(
    'InvalidSecret',
    `${sourceOf(variable)} is RustFS's public default, with which several servers do not start: choose another`,
  );
}

export function peersOf(env: Variable[], trust: Trust | undefined, related: Lookup): Peers {
  const digest = createHash('sha256');
  for (const variable of signingVariables(env, related)) {
    // As in the restart digest, the Secret's uid keeps guesses from being tested.
    const uid = related.get('Secret', secretKeyOf(variable)?.name ?? '')?.metadata.uid ?? '';
    const value = valueOf(variable, related) ?? JSON.stringify(variable.valueFrom ?? null);
    digest.update(createHmac('sha256', uid).update(value).digest());
  }
  return { secret: digest.digest('hex').slice(0, 32), issuers: trust?.issuers ?? [], trusted: trust?.trusted ?? [] };
}

export function recordedPeers({ metadata }: KubeObject): Peers | undefined {
  const peers = parseJson(metadata.annotations?.[PEERS_ANNOTATION] ?? '') as Partial<Peers> | undefined;
  return Array.isArray(peers?.issuers) && Array.isArray(peers.trusted) ? (peers as Peers) : undefined;
}

/** Why old servers, with `before`, could not talk to new ones, with `after`. */
export function whatDivides(before: Peers, after: Peers): string | undefined {
  if (before.secret !== after.secret) return 'the secret that they trust each other by has changed';
  const trusts = (one: Peers, other: Peers): boolean => other.issuers.every((issuer) => one.trusted.includes(issuer));
  return trusts(before, after) && trusts(after, before) ? undefined : 'their CA has changed';
}

/** What to record for a pool that has both old and new pods. */
export function mixed(before: Peers, after: Peers): Peers {
  return {
    secret: after.secret,
    issuers: [...new Set([...before.issuers, ...after.issuers])].sort(),
    trusted: after.trusted.filter((authority) => before.trusted.includes(authority)),
  };
}
