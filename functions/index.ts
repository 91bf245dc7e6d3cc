export { compose } from './compose/compose.ts';
export { composeClaim, type DesiredClaim, type ObservedClaim } from './claims/compose-claim.ts';
export { finalize } from './compose/finalize.ts';
export { namedInputs } from './compose/named-inputs.ts';
export { selectedInputs } from './compose/selected-inputs.ts';
export type { ComposeOptions, Desired, Observed } from './compose/observed.ts';
export type { Bucket, BucketSpec, BucketStatus } from '../schemas/kinds/bucket/bucket.ts';
export type { AccessKey, AccessKeySpec } from '../schemas/kinds/access-key/access-key.ts';
export type {
  IdentityProvider,
  IdentityProviderSpec,
  IdentityProviderStatus,
} from '../schemas/kinds/identity-provider/identity-provider.ts';
export type { EventTarget, EventTargetSpec, EventTargetStatus } from '../schemas/kinds/event-target/event-target.ts';
export type { GroupSpec } from '../schemas/kinds/group/group.ts';
export type { ObjectStore, ObjectStoreSpec, ObjectStoreStatus } from '../schemas/kinds/object-store/object-store.ts';
export type { Policy, PolicySpec } from '../schemas/kinds/policy/policy.ts';
export type { KubeObject } from '../schemas/resource.ts';
export type { Tenant, TenantSpec, TenantStatus } from '../schemas/tenant/tenant.ts';
export type { Tier, TierSpec, TierStatus } from '../schemas/kinds/tier/tier.ts';
export type { User, UserSpec, UserStatus } from '../schemas/kinds/user/user.ts';
