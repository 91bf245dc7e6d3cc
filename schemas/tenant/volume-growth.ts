import { isObject, parseJson } from '../values/json.ts';
import { parseBytes } from '../values/quantity.ts';
import { GROUP, type KubeObject } from '../resource.ts';

// Kubernetes cannot change a StatefulSet's claim templates, and a claim that was a child would be deleted with its
// Tenant. So compose() writes the sizes on the StatefulSet, and the worker grows the claims.

/** On a StatefulSet: the size of each claim template, by name, as JSON. */
export const SIZES_ANNOTATION = `${GROUP}/claim-sizes`;
/** On a claim: the size that Kubernetes refused, a colon, and why. */
export const REFUSAL_ANNOTATION = `${GROUP}/growth-refused`;

export function requestOf(claimSpec: unknown): string {
  const { resources } = (claimSpec ?? {}) as { resources?: { requests?: { storage?: string | number } } };
  return String(resources?.requests?.storage ?? '');
}

export function sizesOn({ metadata }: KubeObject): Record<string, string> {
  const sizes = parseJson(metadata.annotations?.[SIZES_ANNOTATION] ?? '');
  return isObject(sizes) ? (sizes as Record<string, string>) : {};
}

/** The size that each claim of a StatefulSet should have, by the claim's name. */
export function claimSizes(set: KubeObject): Map<string, string> {
  const { replicas = 0 } = set.spec as { replicas?: number };
  return new Map(
    Object.entries(sizesOn(set)).flatMap(([template, size]) =>
      Array.from({ length: replicas }, (_, index): [string, string] => [
        `${template}-${set.metadata.name}-${index}`,
        size,
      ]),
    ),
  );
}

/** Whether a bound claim holds less than `size`. A volume is often larger than its claim asked. */
export function isSmallerThan(claim: KubeObject, size: string): boolean {
  const { phase, capacity } = (claim.status ?? {}) as { phase?: string; capacity?: { storage?: string } };
  return phase === 'Bound' && parseBytes(capacity?.storage ?? '') < parseBytes(size);
}
