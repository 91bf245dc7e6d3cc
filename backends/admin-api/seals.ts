import type { IdentityApi, SealApi } from '../contract/backend.ts';
import { SEAL_NAME } from '../own-buckets.ts';

// A stored format: the policy `tnt.seal.<name>`, which nobody has, denies the object `tnt.seal/<value>`.
const VALUE = /seal\/([0-9a-f]+)/;

export function sealsInPolicies(identities: IdentityApi): SealApi {
  return {
    rights: 'admin:GetPolicy and admin:CreatePolicy',
    read: async (name) => VALUE.exec(JSON.stringify((await identities.readPolicy(`${SEAL_NAME}.${name}`)) ?? {}))?.[1],
    write: (name, value) =>
      identities.writePolicy(`${SEAL_NAME}.${name}`, {
        Version: '2012-10-17',
        Statement: [{ Effect: 'Deny', Action: ['s3:GetObject'], Resource: [`arn:aws:s3:::${SEAL_NAME}/${value}`] }],
      }),
  };
}
