import type { BucketEntry } from './bucket.ts';
import type { Kind } from './kinds.ts';
import type { ObjectStoreSpec } from './object-store.ts';
import type { PolicyEntry } from './policy.ts';
import type { TierEntry } from './tier.ts';
import { secretNameOf, type UserEntry } from './user.ts';

export type InputKind = 'Secret' | 'ConfigMap';

/** A Secret or ConfigMap that a spec reads, in the spec's own namespace. */
export interface InputName {
  kind: InputKind;
  name: string;
}

export function inputKey({ kind, name }: { kind: string; name: string }): string {
  return `${kind}/${name}`;
}

export function named(kind: InputKind, ...names: (string | undefined)[]): InputName[] {
  const inputs: InputName[] = [];
  for (const name of names) if (name !== undefined) inputs.push({ kind, name });
  return inputs;
}

export function inputsOf(kind: Exclude<Kind, 'Tenant'>, spec: unknown): InputName[] {
  switch (kind) {
    case 'ObjectStore': {
      const { credsSecret, caSecret } = spec as ObjectStoreSpec;
      return named('Secret', credsSecret.name, caSecret?.name);
    }
    case 'Tier':
      return named('Secret', (spec as TierEntry).credsSecret.name);
    case 'Policy':
      return named('ConfigMap', (spec as PolicyEntry).document.configMapKeyRef?.name);
    case 'User':
      return named('Secret', secretNameOf(spec as UserEntry));
    case 'Bucket': {
      const { policy, lifecycle } = spec as BucketEntry;
      return named('ConfigMap', policy?.configMapKeyRef?.name, lifecycle?.configMapKeyRef?.name);
    }
  }
}
