// The IAM API as AWS documents it. Its keys are users of a real MinIO, which enforces their policies.
import { randomBytes } from 'node:crypto';
import aws4 from 'aws4';
import { toXml } from '../../../s3-documents/xml.ts';
import { MARKER } from '../manifests.ts';
import { startProxy } from '../programs/proxy.ts';
import { backendFor } from '../programs/servers.ts';

const ACCOUNT = 'arn:aws:iam::123456789012';
const PAGE = 2;
const UNKNOWN_TO_MINIO =
  /^(iam|kms):|CreateMultipartUpload|UploadPart|CompleteMultipartUpload|Website|PublicAccess|CORS|Acl/;
const ON_BUCKETS = /Bucket|Configuration/;

/** AWS takes any action on any resource, and lets it mean nothing where it does not apply. */
export function forMinio(documents) {
  const statements = documents.flatMap(({ Statement }) =>
    Statement.flatMap(({ Action, Resource, ...rest }) =>
      [Resource].flat().map((written) => {
        const arn = written === '*' ? 'arn:aws:s3:::*' : written;
        const applies = (action) =>
          /\*$/.test(action) || /^[^/]*\*$/.test(arn) || ON_BUCKETS.test(action) !== arn.includes('/');
        return {
          ...rest,
          Resource: [arn],
          Action: [Action].flat().filter((one) => !UNKNOWN_TO_MINIO.test(one) && applies(one)),
        };
      }),
    ),
  );
  const noAdmin = { Effect: 'Deny', Action: ['admin:*'] };
  return { Version: '2012-10-17', Statement: [...statements.filter(({ Action }) => Action.length > 0), noAdmin] };
}

function refuse(status, Code, Message = Code) {
  throw Object.assign(new Error(Message), { status, Code });
}

const found = (value) => value ?? refuse(404, 'NoSuchEntity');
const encoded = (document) => encodeURIComponent(JSON.stringify(document));

function page(field, members, { Marker = 0 }) {
  const end = Number(Marker) + PAGE;
  const more = end < members.length ? { IsTruncated: true, Marker: end } : { IsTruncated: false };
  return { [field]: { member: members.slice(Number(Marker), end) }, ...more };
}

function documentOf(text, most) {
  if (/[\u0100-\uffff]/.test(text)) refuse(400, 'ValidationError');
  if (text.length > most) refuse(409, 'LimitExceeded', `Cannot exceed quota for PolicySize: ${most}`);
  return JSON.parse(text);
}

function actionsOn({ users, policies }, request) {
  const { UserName, PolicyName, PolicyArn, PolicyDocument, AccessKeyId } = request;
  const [user, policy] = [() => found(users.get(UserName)), () => found(policies.get(PolicyArn))];
  const described = (name) => ({ UserName: name, Arn: `${ACCOUNT}:user/${name}` });
  return {
    ListUsers: () => page('Users', [...users.keys()].map(described), request),
    GetUser: () => user() && { User: described(UserName) },
    CreateUser() {
      if (users.has(UserName)) refuse(409, 'EntityAlreadyExists');
      if (!/^[\w+=,.@-]{1,64}$/.test(UserName)) refuse(400, 'ValidationError');
      users.set(UserName, { keys: new Map(), attached: new Set(), inline: new Map() });
      return { User: described(UserName) };
    },
    DeleteUser() {
      if (Object.values(user()).some(({ size }) => size > 0)) refuse(409, 'DeleteConflict');
      users.delete(UserName);
    },
    ListAccessKeys: () =>
      page(
        'AccessKeyMetadata',
        [...user().keys].map(([id, { Status, CreateDate }]) => ({ AccessKeyId: id, Status, CreateDate })),
        request,
      ),
    CreateAccessKey() {
      if (user().keys.size >= 2) refuse(409, 'LimitExceeded', 'Cannot exceed quota for AccessKeysPerUser: 2');
      const key = {
        SecretAccessKey: `${MARKER}+/${randomBytes(8).toString('hex')}`,
        Status: 'Active',
        CreateDate: new Date().toISOString(),
      };
      const id = `AKIA${randomBytes(8).toString('hex').toUpperCase()}`;
      user().keys.set(id, key);
      return { AccessKey: { AccessKeyId: id, ...key } };
    },
    UpdateAccessKey: () => void (found(user().keys.get(AccessKeyId)).Status = request.Status),
    DeleteAccessKey: () => void (found(user().keys.get(AccessKeyId)) && user().keys.delete(AccessKeyId)),
    ListGroupsForUser: () => user() && page('Groups', user().groups ?? [], request),
    ListUserPolicies: () => page('PolicyNames', [...user().inline.keys()], request),
    GetUserPolicy: () => ({ PolicyDocument: encoded(found(user().inline.get(PolicyName))) }),
    PutUserPolicy: () => void user().inline.set(PolicyName, documentOf(PolicyDocument, 2048)),
    DeleteUserPolicy: () => void user().inline.delete(PolicyName),
    ListAttachedUserPolicies: () =>
      page(
        'AttachedPolicies',
        [...user().attached].map((arn) => ({ PolicyArn: arn, PolicyName: arn.split('/')[1] })),
        request,
      ),
    AttachUserPolicy: () => void (policy() && user().attached.add(PolicyArn)),
    DetachUserPolicy: () => void user().attached.delete(PolicyArn),
    CreatePolicy() {
      const Arn = `${ACCOUNT}:policy/${PolicyName}`;
      if (policies.has(Arn)) refuse(409, 'EntityAlreadyExists');
      policies.set(Arn, new Map([['v1', documentOf(PolicyDocument, 6144)]]));
      return { Policy: { Arn } };
    },
    CreatePolicyVersion: () => void policy().set(`v${policy().size + 1}`, documentOf(PolicyDocument, 6144)),
    GetPolicy: () => ({ Policy: { DefaultVersionId: [...policy().keys()].at(-1) } }),
    GetPolicyVersion: () => ({ PolicyVersion: { Document: encoded(found(policy().get(request.VersionId))) } }),
    ListPolicyVersions: () =>
      page(
        'Versions',
        [...policy().keys()].map((VersionId, at, all) => ({ VersionId, IsDefaultVersion: at === all.length - 1 })),
        request,
      ),
    DeletePolicyVersion: () => void policy().delete(request.VersionId),
    DeletePolicy() {
      if (policy().size > 1 || [...users.values()].some(({ attached }) => attached.has(PolicyArn)))
        refuse(409, 'DeleteConflict');
      policies.delete(PolicyArn);
    },
  };
}

function isSignedWith({ headers, body }, accessKeyId, secretAccessKey) {
  const names = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(';');
  const request = { method: 'POST', path: '/', body, service: 'iam', region: 'us-east-1', doNotModifyHeaders: true };
  const signer = new aws4.RequestSigner(
    { ...request, headers: Object.fromEntries(names.map((name) => [name, headers[name]])) },
    { accessKeyId, secretAccessKey },
  );
  signer.datetime = headers['x-amz-date'];
  return signer.authHeader() === headers.authorization;
}

/**
 * Set `lateMs` to have reads show an earlier state, `throttles` to refuse every so many calls, and `lacks` to a pattern
 * of actions that it does not implement. `addsToAll` is a policy that every key gets. `calls` are those that `rootKeys` made.
 */
export async function startFakeIam(minio, rootKeys) {
  const { identities } = backendFor(minio);
  const state = { users: new Map(), policies: new Map() };
  const history = [[0, structuredClone(state)]];
  const iam = Object.assign(await startProxy('http://127.0.0.1:1'), {
    state,
    calls: [],
    lateMs: 0,
    throttles: 0,
    lacks: /^$/,
  });
  iam.publish = () => history.push([Date.now(), structuredClone(state)]);
  const enforced = new Map();
  let [queue, count] = [Promise.resolve(), 0];

  async function enforce() {
    const wanted = new Map();
    for (const { keys, attached, inline } of state.users.values()) {
      const policy = forMinio([
        ...[...attached].map((arn) => [...state.policies.get(arn).values()].at(-1)),
        ...inline.values(),
        ...(iam.addsToAll ? [iam.addsToAll] : []),
      ]);
      for (const [accessKey, { SecretAccessKey: secretKey, Status }] of keys)
        wanted.set(accessKey, JSON.stringify({ secretKey, Status, policy }));
    }
    for (const accessKey of enforced.keys())
      if (!wanted.has(accessKey)) await identities.removeUser(accessKey).then(() => enforced.delete(accessKey));
    for (const [accessKey, text] of [...wanted].filter(([id, one]) => enforced.get(id) !== one)) {
      const { secretKey, Status, policy } = JSON.parse(text);
      await identities.writePolicy(accessKey, policy);
      await identities.writeUser({ accessKey, secretKey });
      await identities.attachPolicies(accessKey, [accessKey]);
      if (Status !== 'Active') await identities.setUserEnabled(accessKey, false);
      enforced.set(accessKey, text);
    }
  }

  async function answer(request, parameters) {
    const { Action } = parameters;
    const [, shown] = history.findLast(([at]) => at <= Date.now() - iam.lateMs);
    const caller = /Credential=([^/]+)/.exec(request.headers.authorization)[1];
    const key = [...shown.users.values()].map(({ keys }) => keys.get(caller)).find((one) => one?.Status === 'Active');
    const secret = caller === rootKeys.accesskey ? rootKeys.secretkey : key?.SecretAccessKey;
    if (!secret) refuse(403, 'InvalidClientTokenId');
    if (!isSignedWith(request, caller, secret)) refuse(403, 'SignatureDoesNotMatch');
    if (key) refuse(403, 'AccessDenied');
    if (++count % iam.throttles === 0) refuse(400, 'Throttling', 'Rate exceeded');
    if (iam.lacks.test(Action)) refuse(405, 'MethodNotAllowed');
    iam.calls.push(parameters);
    if (/^(Get|List)/.test(Action)) return actionsOn(shown, parameters)[Action]();
    const result = actionsOn(state, parameters)[Action]();
    await enforce();
    iam.publish();
    return result;
  }

  iam.intercept = (request) => async (response) => {
    const parameters = Object.fromEntries(new URLSearchParams(request.body.toString()));
    const answering = queue.then(() => answer(request, parameters));
    queue = answering.catch(() => undefined);
    const [status, xml] = await answering.then(
      (result) => [200, toXml(`${parameters.Action}Response`, { [`${parameters.Action}Result`]: result ?? {} })],
      ({ status: refusal = 500, Code = 'ServiceFailure', message }) => [
        refusal,
        toXml('ErrorResponse', { Error: { Code, Message: message } }),
      ],
    );
    response.writeHead(status, { 'content-type': 'text/xml' }).end(xml);
  };
  return iam;
}
