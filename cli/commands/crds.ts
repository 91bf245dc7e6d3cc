import { claimCrd } from '../../schemas/claims/claim.ts';
import { allCrds } from '../../schemas/validation/crd.ts';
import { toYaml } from '../../text/yaml.ts';

export function run({ objectBucketClaims }: { objectBucketClaims?: boolean }): void {
  process.stdout.write(toYaml(...allCrds(), ...(objectBucketClaims ? [claimCrd()] : [])));
}
