import { OWNERSHIP_REASONS } from './ownership.ts';
import { SERVER_REASONS } from './servers.ts';
import { SIGN_IN_REASONS } from './sign-in.ts';
import { TIER_REASONS } from './tiers.ts';

/** Every reason that a status or an Event can give: what it means, and what to do. */
export const REASONS = {
  Reconciled: ['The server matches the spec.', 'Nothing.'],
  Progressing: ['A change is on its way.', "It ends by itself. If it lasts, read the worker's log."],
  Paused: [
    'The resource or its store is paused.',
    'Remove the tenantry.dev/paused annotation. A pause for a new address ends by itself.',
  ],
  Deleting: [
    'Children are being deleted, items first.',
    'It ends by itself. An item that is stuck says why in its own status.',
  ],
  InvalidSpec: ['The spec breaks a rule. Nothing was changed.', 'Correct the field that the message names.'],
  InvalidDocument: ['A policy or lifecycle document cannot be read.', 'Correct it at the position given.'],
  Unsupported: ['The backend cannot do what a field asks.', 'Remove the field, or use a backend that has it.'],
  LimitExceeded: [
    'Something is larger than a stated limit.',
    'Make it smaller, or check what answers at the endpoint.',
  ],
  SecretNotFound: ['A named Secret does not exist.', 'Create it in the same namespace.'],
  ConfigMapNotFound: ['A named ConfigMap does not exist.', 'Create it in the same namespace.'],
  KeyNotFound: ['A Secret or ConfigMap lacks a key.', 'Add the key that the message names.'],
  InvalidSecret: ['A value in a Secret cannot be used.', 'Follow the rule in the message.'],
  KubernetesUnavailable: [
    'The Kubernetes API did not answer.',
    "It is retried. If it lasts, check the API server, and the worker's network policy.",
  ],
  KubernetesRefused: ['The Kubernetes API refused a request.', "Check the worker's RBAC, or the field in the message."],
  WaitingForClass: ["A claim's StorageClass is gone, and so is its Bucket.", 'Create the class again.'],
  WaitingForStore: [
    'The ObjectStore is missing or not ready.',
    'Create it, or read its status. A shared one needs storeRef.namespace. If it was renamed, run tenantry handover.',
  ],
  WaitingForTier: ['A lifecycle rule names a tier that is not registered.', 'Declare the tier, or read its status.'],
  WaitingForTarget: [
    'A notification names an event target that the server has not loaded. The others work.',
    'Declare the target, or read its status.',
  ],
  TargetDown: [
    'The server cannot deliver events, or its audit log, to the target.',
    'Start the target, or correct its address or Secret. It is retried.',
  ],
  RestartNeeded: [
    "The server has saved an identity provider, an event target or a bucket's notifications, and loads that only when it starts.",
    'Restart it, or set allowRestart: true. Pools restart by themselves for an identity provider.',
  ],
  DestinationNotReady: [
    'The bucket to replicate to is missing, or lacks versioning or object lock.',
    'Create it with what the message names. It is retried.',
  ],
  WaitingForPolicy: ["One of a user's policies is not ready.", "Read the Policy's status."],
  WaitingForBucket: [
    "A grant's bucket is not there yet. The other grants work.",
    "Create it, or read the Bucket's status.",
  ],
  WaitingForMark: [
    "A Bucket resource's data has not reached its store's new server yet. Its old Secret goes on working.",
    'Run tenantry migrate --final to its end. To do without the data, annotate the Bucket or its store with tenantry.dev/start-empty=true.',
  ],
  WaitingForSts: [
    'Pods cannot get a short-lived key, because tenantry sts is off or does not answer. A stored key goes on working.',
    "For the platform team: set the chart's sts.enabled, or look at its pods.",
  ],
  WaitingForUser: [
    "A member, or a service account's user, is not there yet.",
    "Declare it, or read the User's status.",
  ],
  WaitingForItems: [
    'Other items must finish deleting first.',
    'The deletion goes on when they have. Read the status of those that are still there.',
  ],
  NotOnServer: [
    'A spec without a Secret names a user, key, tier or destination that the server lacks.',
    'Correct the name, or add credsSecret to have it made.',
  ],
  LikelySubstituted: [
    "A template names no variable, or a policy's resource has an empty segment. It is applied as it is.",
    'If Flux substitutes, annotate the resource or ConfigMap with kustomize.toolkit.fluxcd.io/substitute: disabled.',
  ],
  PolicyNotFound: ['A policy is neither declared nor on the server.', 'Declare it, or correct its name.'],
  Unreachable: ['The server did not answer in time, or at all.', 'Check the endpoint and the network. It is retried.'],
  UntrustedCertificate: ["The server's certificate is not trusted.", 'Set caSecret to the CA that signed it.'],
  ServerUnavailable: [
    'The server, or a proxy before it, is failing or busy.',
    "It is retried. If it lasts, read the server's log, and check its disks and its proxy.",
  ],
  UnexpectedReply: ["The reply is not the storage server's.", 'Point the endpoint at the S3 port itself.'],
  WrongBackend: ['Another kind of server answers at the endpoint.', 'Correct backend or the endpoint.'],
  WrongRegion: [
    "The server, or the bucket, is in another region than the store's.",
    'Correct region and the endpoint.',
  ],
  PublicOtherwise: [
    "The bucket's ACL, or the server's user anonymous, lets anyone do more than the spec says.",
    'Close that on the server, or declare the access with anonymous.',
  ],
  PublicAccessBlocked: [
    'Block Public Access keeps the bucket from being public.',
    'Lift the block on the account or the bucket, or remove anonymous.',
  ],
  KeysNotIsolated: [
    "In a trial, a key was not kept to its own bucket. The store's items get no new keys.",
    'Turn on authentication and policies on the server. Or take its keys out of Git, and then remove iamEndpoint.',
  ],
  OlderThanTested: [
    'The server is older than any that Tenantry is tested on.',
    'Upgrade it. Tenantry manages the server all the same.',
  ],
  NewerThanTested: [
    'The server is newer than any that Tenantry is tested on.',
    'Look for a newer Tenantry. Tenantry manages the server all the same.',
  ],
  UnknownVersion: [
    'The server names no release, or the root key may not ask.',
    'Allow admin:ServerInfo, or GetClusterStatus on Garage. Tenantry manages the server all the same.',
  ],
  ClockSkew: ["The server's clock is too far from ours.", 'Synchronise both clocks.'],
  InvalidCredentials: [
    'The server does not accept the root key or token.',
    'Correct the Secret in credsSecret. A proxy must pass the Host header on unchanged.',
  ],
  AccessDenied: [
    'The key or token lacks a permission.',
    'Use one with administrator rights, or for s3 with the least policy.',
  ],
  Rejected: [
    'The server refused a change.',
    'Correct or remove the setting that the message names. A retry without a change is refused again.',
  ],
  NoKms: ['The server has no KMS, so it cannot encrypt.', 'Configure a KMS, or remove encryption.'],
  SettingDropped: [
    'The server accepted a setting and did not keep it.',
    'Remove from the spec the part that the server did not keep. Any edit sends the setting again.',
  ],
  ...TIER_REASONS,
  ...OWNERSHIP_REASONS,
  ...SERVER_REASONS,
  ...SIGN_IN_REASONS,
  ChildConflict: [
    "A child's name is taken by an object that is not the Tenant's, or the claim's.",
    'Delete or rename that object.',
  ],
  Changed: ['The worker changed the server.', 'Nothing.'],
  Deleted: ['The worker took something off the server.', 'Nothing.'],
  KeyRevoked: ['The worker revoked an access key.', 'Restart whatever still uses it.'],
  ShardChanged: ['Another shard now has the store.', 'Nothing.'],
  DriftRepaired: [
    'The worker undid a change made on the server. The message has the value that it found.',
    'Make changes in Git instead.',
  ],
  InternalError: ['Tenantry has a bug.', "Report it, with the worker's log."],
} as const satisfies Record<string, readonly [meaning: string, fix: string]>;

export type Reason = keyof typeof REASONS;

/** For each reason that waits for another resource, the kind of that resource. */
export const AWAITED_KINDS: Partial<Record<string, string>> = {
  WaitingForStore: 'ObjectStore',
  WaitingForTier: 'Tier',
  WaitingForTarget: 'EventTarget',
  WaitingForPolicy: 'Policy',
  WaitingForBucket: 'Bucket',
  WaitingForUser: 'User',
} satisfies Partial<Record<Reason, string>>;

const WAITING = [
  ...Object.keys(AWAITED_KINDS),
  ...(['WaitingForMark', 'WaitingForSts', 'WaitingForItems'] satisfies Reason[]),
];

export const isWaiting = (reason: string): boolean => WAITING.includes(reason);
