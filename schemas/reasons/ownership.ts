/** The reasons about who owns what, and who has access: what each means, and what to do. */
export const OWNERSHIP_REASONS = {
  NoVersioning: [
    'A grant has keepVersions, and its bucket does not keep them. The key may not write there meanwhile.',
    'Set versioning: true on the bucket, with no exclusions under the grant.',
  ],
  NoObjectLock: [
    'A grant has lockObjects, and its bucket has no object lock. The rest of the grant works.',
    'Use a bucket that was made with objectLock: true.',
  ],
  RiskNotAccepted: [
    'The server cannot keep what a grant promises, so the grant is withheld, whole or in part.',
    "Take the safe way that the message names, or add the risk to the store's acceptRisks.",
  ],
  PartlyProtected: [
    'The key works, and can get past keepVersions or a Governance lock. The store has accepted that risk.',
    'Use a bucket that was made with objectLock: true, and give the grant keepVersions.',
  ],
  PartlyIsolated: [
    'In a trial, a key got past its policy by the request that the message names. Other namespaces get no grants.',
    "Upgrade the server. To give them keys all the same, add CrossBucketCopy to the store's acceptRisks.",
  ],
  ServerChanged: [
    'The endpoint leads to another server than before, so ownership is proved anew.',
    'If that is a mistake, restore the endpoint.',
  ],
  AlreadyExists: ['The name is taken on the server by something else.', 'Set adopt: true to take it over, or rename.'],
  NameConflict: [
    'Another resource claims the same name, or another account has it.',
    'Rename or delete one of the resources. Leave what is on the server as it is.',
  ],
  Protected: ['The name is a built-in policy or the root key.', 'Choose another name or key.'],
  Immutable: ['A setting cannot change on an existing bucket.', 'Restore the field, or use a new bucket.'],
  InUse: [
    'Deleting it from the server would lose data or break something.',
    'To keep a bucket, policy or tier on the server, set deletionPolicy: Retain. Otherwise first empty or detach what the message names, such as the tier that uses a key.',
  ],
  NotClosed: [
    'A change that takes access away, or keeps objects from being deleted, has failed.',
    'It is retried. If it lasts, make it on the server by hand, and fix what the message names.',
  ],
  LeftBehind: [
    'A resource was deleted, and what the message names stayed on the server.',
    'If that is not wanted, remove it from the server by hand.',
  ],
  AccessEnded: [
    'A resource was removed, so the access that it gave has ended.',
    'Nothing. To give the access again, put the resource back.',
  ],
  DeclaredElsewhere: [
    'A User or Group was removed, and keeps its access because another cluster declares it too.',
    'Nothing. To end the access, remove it in that cluster as well.',
  ],
  KeyRetained: [
    'A User was deleted together with its Tenant or store, so its key still works.',
    'Apply the store and the User again, and then remove the User alone. Or delete the user on the server.',
  ],
  NotShared: [
    "The store's sharing, or a Bucket's sharedWith, does not allow it.",
    'Ask their owner, or remove the field named.',
  ],
  OverLimit: [
    "The resource asks for more than the store's sharing.limits allow. What it already has keeps working.",
    "Ask for less, or ask the store's owner.",
  ],
  Disabled: ['The user, group or key is switched off.', 'Set disabled: false, or rotate a generated key.'],
  UndeclaredGroup: [
    'A user has rights through a group that is not declared.',
    'Declare the group, or take the user out.',
  ],
  OwnedByAnother: [
    'The owner mark of the bucket on the server names another Bucket resource, or another cluster.',
    'If its owner was renamed or moved, run tenantry handover. Otherwise use another name.',
  ],
  SecretConflict: ["The connection Secret's name is someone else's.", 'Choose another name.'],
  BucketVanished: [
    'The bucket on the server disappeared, and an empty one replaces it.',
    'Restore its objects from a backup.',
  ],
  Reclaimed: ['A Bucket resource got its earlier bucket on the server back, with the data.', 'Nothing.'],
  NoClusterId: [
    'Buckets on the server get no owner mark, so a Bucket resource that is made again cannot get its data back.',
    "Set the chart's clusterId, or CLUSTER_ID on the worker.",
  ],
  ClusterIdConflict: [
    'Another cluster uses this cluster id, or did until a moment ago.',
    'Give this one its own id. To replace that cluster, stop its worker, and set the annotation that the message names.',
  ],
  UnusableRecord: [
    "The record that tenantry apply keeps on the server is damaged, or is a newer version's. Nothing was changed.",
    'If a newer Tenantry wrote it, use that one. Otherwise restore the record from a backup, or pass --new-record.',
  ],
  HeldByAnother: [
    'A worker or another run of tenantry apply has the store.',
    'Let the run end. To take a Tenant from a cluster, pause it there or stop the worker.',
  ],
  NotInFiles: [
    'An earlier run of tenantry apply had this resource, and these files do not.',
    'Nothing, if it is in another file. To remove it, pass --prune.',
  ],
  OrphanedKeys: [
    'A resource was deleted before the worker could clean up after it, so the access that it gave was switched off.',
    'Apply the resource again, with its Secret. If the keys are no longer needed, delete them on the server.',
  ],
  UnknownKeys: [
    'The server has generated keys that this store has no record of.',
    'Nothing, if another cluster, another store or tenantry apply made them. If a lost cluster did, set the annotation that the message names. Otherwise delete them on the server.',
  ],
} as const;
