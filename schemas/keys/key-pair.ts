import type { Static, TObject, TOptional, TString } from '@sinclair/typebox';
import { object, optional } from '../validation/builders.ts';
import { dataKey, dnsName } from '../fields.ts';

/** A Secret that holds an access key, and perhaps under which of its keys. */
export type KeyPairReference = Static<ReturnType<typeof keyPairReference>>;

export function keyPairReference(
  description: string,
): TObject<{ name: TString; accessKeyKey: TOptional<TString>; secretKeyKey: TOptional<TString> }> {
  return object(description, {
    name: dnsName('Its name, in the same namespace.'),
    accessKeyKey: optional(dataKey('The key that holds the access key. Default: any of the usual names.')),
    secretKeyKey: optional(
      dataKey('The key that holds the secret key, token or credentials file. Default: any of the usual names.'),
    ),
  });
}

export type KeyNames = [accessKey: string, secretKey: string];

/** What we, the AWS tools, and the servers' own charts and operators call the two. */
const USUAL_NAMES: KeyNames[] = [
  ['accesskey', 'secretkey'],
  ['CONSOLE_ACCESS_KEY', 'CONSOLE_SECRET_KEY'],
  ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'],
  ['accessKey', 'secretKey'],
  ['rootUser', 'rootPassword'],
  ['root-user', 'root-password'],
  ['MINIO_ROOT_USER', 'MINIO_ROOT_PASSWORD'],
  ['MINIO_ACCESS_KEY', 'MINIO_SECRET_KEY'],
  ['RUSTFS_ACCESS_KEY', 'RUSTFS_SECRET_KEY'],
];

/**
 * Which two keys of a Secret hold the pair. If it has no whole pair, these are the names that an error should ask for.
 * `valueOf` gives undefined for a key that the Secret lacks.
 */
export function findKeyPair(
  { name, accessKeyKey, secretKeyKey }: KeyPairReference,
  valueOf: (key: string) => string | undefined,
): KeyNames | { ambiguity: string } {
  const candidates = USUAL_NAMES.map(([access, secret]): KeyNames => [accessKeyKey ?? access, secretKeyKey ?? secret]);
  const [first, ...others] = candidates.filter((names) => names.every(valueOf));
  if (first) {
    const other = others.find(
      ([access, secret]) => valueOf(access) !== valueOf(first[0]) || valueOf(secret) !== valueOf(first[1]),
    );
    if (!other) return first;
    const fix = 'remove one, or choose with credsSecret.accessKeyKey and secretKeyKey';
    return {
      ambiguity: `Secret ${name} holds two different keys, in ${first.join('/')} and ${other.join('/')}: ${fix}`,
    };
  }
  const has = (key: string): boolean => valueOf(key) !== undefined;
  const withAccessKey = candidates.find(([access]) => has(access));
  const withSecretKey = candidates.find(([, secret]) => has(secret));
  return [
    (withAccessKey ?? withSecretKey)?.[0] ?? accessKeyKey ?? 'accesskey',
    (withSecretKey ?? withAccessKey)?.[1] ?? secretKeyKey ?? 'secretkey',
  ];
}
