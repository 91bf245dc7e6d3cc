import type { Keys } from '../../backends/contract/backend.ts';
import type { KeyGrants, KeyOwner } from '../../backends/contract/keyring.ts';
import { parseDuration } from '../../schemas/values/duration.ts';
import { DEFAULT_OVERLAP, ROTATE_ANNOTATION, type Rotation } from '../../schemas/keys/keys.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import type { SecretMetadata } from '../../schemas/keys/secret-metadata.ts';
import type { StsSettings, TokenExchange } from '../../schemas/keys/sts.ts';
import type { BackendName } from '../../schemas/kinds/object-store/object-store.ts';

export interface GeneratedSecret {
  name: string;
  template: Record<string, string> | undefined;
  metadata?: SecretMetadata;
  /** The field of the spec that asks for it. */
  field: string;
}

export interface Schedule {
  everyMs: number;
  overlapMs: number;
  /** A person's request. Each new value asks again. */
  request: string | undefined;
}

/** Without a secret key it must exist, and its secret is left as it is. */
export type BroughtKey = Pick<Keys, 'accessKey'> & Partial<Keys>;

/** Pods exchange their token for a short-lived key, and the Secret holds none. */
export interface Exchange {
  /** The AccessKey's. */
  namespace: string;
  name: string;
  keyring: string;
  serviceAccounts: string[];
  tokenExchange?: TokenExchange;
  sts: StsSettings;
  backend: BackendName;
  /** The server has no temporary keys, so keys that expire are given out in their place. */
  usesExpiry: boolean;
}

export const backingNameOf = ({ sts, keyring }: Exchange): string => `${sts.namespace}/${keyring}`;

/** With neither `secret` nor `brought`, there is to be no key. */
export interface DesiredKey {
  owner: KeyOwner;
  /** The user that it is a service account of. */
  parent?: string;
  grants: KeyGrants;
  /** Why a reviewer should look twice at a change to the grants. */
  risk?: string;
  /** The grants grow with time, or with the server's buckets, which is no drift. */
  growsByItself?: boolean;
  secret?: GeneratedSecret;
  /** A restored Secret is written over, though its key is on another keyring. */
  replacesSecret?: boolean;
  /** The keys of the Secret that hold the names of buckets. */
  bucketNames?: Record<string, string>;
  schedule?: Schedule;
  exchange?: Exchange;
  brought?: BroughtKey;
  adopt?: boolean;
  disabled?: boolean;
  /** Nothing is done but to take away what `grants` and `disabled` do not give. */
  onlyNarrows?: boolean;
  /** The ids of the writes and obstacles that a resource's first key waits for. */
  firstNeeds?: string[];
  /** The next key waits for `firstNeeds` too, because the Secret that it would replace still works on another server. */
  waitsAlways?: boolean;
}

export function scheduleOf({ metadata }: KubeObject, { every, overlap = DEFAULT_OVERLAP }: Rotation = {}): Schedule {
  return {
    everyMs: every ? parseDuration(every) : Infinity,
    overlapMs: parseDuration(overlap),
    request: metadata.annotations?.[ROTATE_ANNOTATION],
  };
}
