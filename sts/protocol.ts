// AssumeRoleWithWebIdentity, as the AWS SDKs send it and expect it back.
import type { TemporaryKeys } from '../backends/contract/backend.ts';
import { toXml } from '../s3-documents/xml.ts';
import { isObject, parseJson } from '../schemas/values/json.ts';
import { roleIn, STS_AUDIENCE, type Role } from '../schemas/keys/sts.ts';

const ACTION = 'AssumeRoleWithWebIdentity';
const XMLNS = 'https://sts.amazonaws.com/doc/2011-06-15/';
const [SHORTEST_SECONDS, LONGEST_SECONDS] = [900, 43_200];
const [LONGEST_TOKEN, LONGEST_POLICY] = [20_000, 2048];
export const LONGEST_REQUEST_BYTES = 32 * 1024;

/** By error code. SDKs retry the last three. */
const STATUSES = {
  InvalidAction: 400,
  ValidationError: 400,
  MalformedPolicyDocument: 400,
  InvalidIdentityToken: 400,
  ExpiredTokenException: 400,
  AccessDenied: 403,
  Throttling: 400,
  ServiceUnavailable: 503,
  InternalFailure: 500,
};

/** Its message is for the caller, and never repeats what the caller sent. */
export class StsError extends Error {
  readonly code: keyof typeof STATUSES;
  /** For the log alone. */
  readonly detail: string | undefined;

  constructor(code: keyof typeof STATUSES, message: string, detail?: string) {
    super(message);
    this.code = code;
    this.detail = detail;
  }

  get status(): number {
    return STATUSES[this.code];
  }
}

export interface StsRequest {
  token: string;
  role: Role;
  sessionName: string;
  seconds: number | undefined;
  policy: string | undefined;
}

export interface Session extends TemporaryKeys {
  expiresAt: Date;
}

function demand(holds: boolean, message: string): asserts holds {
  if (!holds) throw new StsError('ValidationError', message);
}

export function checkedToken(sent: string | null | undefined, where: string): string {
  const token = sent?.trim() ?? '';
  demand(token !== '' && token.length <= LONGEST_TOKEN, `${where} must have 1 to ${LONGEST_TOKEN} characters`);
  return token;
}

export function checkedRole(arn: string, complaint: string): Role {
  const role = roleIn(arn);
  demand(role !== undefined, complaint);
  return role;
}

export const timeOf = (date: Date): string => date.toISOString().replace(/\.\d+/, '');

export function requestIn(fields: URLSearchParams): StsRequest {
  if (fields.get('Action') !== ACTION) throw new StsError('InvalidAction', `the only action is ${ACTION}`);
  const token = checkedToken(fields.get('WebIdentityToken'), 'WebIdentityToken');
  const role = checkedRole(
    fields.get('RoleArn')?.trim() ?? '',
    "RoleArn must be the AWS_ROLE_ARN of an AccessKey's Secret",
  );
  const sessionName = fields.get('RoleSessionName') || 'pod';
  const [duration, policy] = [fields.get('DurationSeconds') || undefined, fields.get('Policy') || undefined];
  const seconds = duration === undefined ? undefined : Number(duration);
  demand(/^[-\w+=,.@]{2,64}$/.test(sessionName), 'RoleSessionName must have 2 to 64 letters, digits and _+=,.@-');
  demand(
    seconds === undefined || (Number.isInteger(seconds) && seconds >= SHORTEST_SECONDS && seconds <= LONGEST_SECONDS),
    `DurationSeconds must be from ${SHORTEST_SECONDS} to ${LONGEST_SECONDS}`,
  );
  demand(![...fields.keys()].some((name) => name.startsWith('PolicyArns.')), 'PolicyArns is not supported: use Policy');
  if (policy !== undefined && (policy.length > LONGEST_POLICY || !isObject(parseJson(policy))))
    throw new StsError(
      'MalformedPolicyDocument',
      `Policy must be a JSON object of at most ${LONGEST_POLICY} characters`,
    );
  return { token, role, sessionName, seconds, policy };
}

const documentOf = (root: string, content: object): string => toXml(root, content).replace('>', ` xmlns="${XMLNS}">`);

export function sessionXml(
  session: Session,
  { role, sessionName }: StsRequest,
  subject: string,
  RequestId: string,
): string {
  return documentOf(`${ACTION}Response`, {
    [`${ACTION}Result`]: {
      SubjectFromWebIdentityToken: subject,
      Audience: STS_AUDIENCE,
      AssumedRoleUser: {
        Arn: `arn:aws:sts::${role.account}:assumed-role/${role.keyring}/${sessionName}`,
        AssumedRoleId: `${role.keyring}:${sessionName}`,
      },
      Credentials: {
        AccessKeyId: session.accessKey,
        SecretAccessKey: session.secretKey,
        SessionToken: session.sessionToken,
        Expiration: timeOf(session.expiresAt),
      },
    },
    ResponseMetadata: { RequestId },
  });
}

export function errorXml({ status, code, message }: StsError, RequestId: string): string {
  return documentOf('ErrorResponse', {
    Error: { Type: status < 500 ? 'Sender' : 'Receiver', Code: code, Message: message },
    RequestId,
  });
}
