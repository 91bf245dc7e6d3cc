import type { Static } from '@sinclair/typebox';
import { oneOf } from '../validation/builders.ts';
import { GROUP } from '../resource.ts';

// Stored formats: volumes outlive their Tenant, and find their keys again by these.

/** On the claims of pools that began with a generated root key. */
export const GENERATED_ANNOTATION = `${GROUP}/generated-secrets`;

export const GeneratedSecret = oneOf('The root key, or the secret that the servers trust each other by.', [
  'root',
  'rpc',
]);
export type GeneratedSecret = Static<typeof GeneratedSecret>;

/** The key of the RPC secret's Secret. */
export const RPC_KEY = 'secret';

export const GENERATED_KEYS: Record<GeneratedSecret, string[]> = { root: ['accesskey', 'secretkey'], rpc: [RPC_KEY] };

export function generatedSecretName(tenant: string, secret: GeneratedSecret): string {
  return `${tenant}-generated-${secret}`;
}
