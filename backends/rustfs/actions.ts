const LIKE_MINIOS = `
  AbortMultipartUpload BypassGovernanceRetention CreateBucket DeleteBucket DeleteBucketCors DeleteBucketPolicy
  DeleteObject DeleteObjectTagging DeleteObjectVersion DeleteObjectVersionTagging ForceDeleteBucket GetBucketCors
  GetBucketLocation GetBucketNotification GetBucketObjectLockConfiguration GetBucketPolicy GetBucketPolicyStatus
  GetBucketTagging GetBucketVersioning GetObject GetObjectAttributes GetObjectLegalHold GetObjectRetention
  GetObjectTagging GetObjectVersion GetObjectVersionAttributes GetObjectVersionForReplication
  GetObjectVersionTagging GetReplicationConfiguration HeadBucket ListAllMyBuckets ListBucket
  ListBucketMultipartUploads ListBucketVersions ListMultipartUploadParts ListenBucketNotification ListenNotification
  PutBucketCors PutBucketNotification PutBucketObjectLockConfiguration PutBucketPolicy PutBucketTagging
  PutBucketVersioning PutObject PutObjectFanOut PutObjectLegalHold PutObjectRetention PutObjectTagging
  PutObjectVersionTagging PutReplicationConfiguration ReplicateDelete ReplicateObject ReplicateTags
  ResetBucketReplicationState RestoreObject
`;
const ITS_OWN = `
  DeleteBucketPublicAccessBlock ForceDeleteObject GetBucketAcl GetBucketLogging GetBucketPublicAccessBlock
  GetBucketQuota GetObjectAcl PutBucketAcl PutBucketLogging PutBucketPublicAccessBlock PutObjectAcl
`;
const RENAMED = {
  's3:GetBucketEncryption': 's3:GetEncryptionConfiguration',
  's3:PutBucketEncryption': 's3:PutEncryptionConfiguration',
  's3:GetBucketLifecycle': 's3:GetLifecycleConfiguration',
  's3:PutBucketLifecycle': 's3:PutLifecycleConfiguration',
};

const namesIn = (text: string): string[] =>
  text
    .trim()
    .split(/\s+/)
    .map((name) => `s3:${name}`);

/** Every S3 action that RustFS takes in a policy, with MinIO's name for it if it has one. */
export const RUSTFS_ACTIONS: ReadonlyMap<string, string | undefined> = new Map([
  ...namesIn(LIKE_MINIOS).map((name) => [name, name] as const),
  ...namesIn(ITS_OWN).map((name) => [name, undefined] as const),
  ...Object.entries(RENAMED),
]);
