import { DNS_LABEL } from '../fields.ts';

// A stored format: a cluster id ends the names of owner marks and ledgers.

export const CLUSTER_ID_RULE =
  'a cluster id has at most 24 lower-case letters, digits and "-", with a letter or digit at each end';

export function isClusterId(id: string): boolean {
  return DNS_LABEL.test(id) && id.length <= 24;
}
