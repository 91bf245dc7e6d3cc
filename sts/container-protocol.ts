// Container credentials, as SDKs ask for them in an EKS pod: a GET with the token in its Authorization header.
import { roleArnOf, type Role } from '../schemas/keys/sts.ts';
import { checkedRole, checkedToken, timeOf, type Session, type StsError, type StsRequest } from './protocol.ts';

/** `path` has the parts of the role, as the route names them. */
export function containerRequestIn(path: Role, authorization: string | undefined): StsRequest {
  return {
    token: checkedToken(authorization, 'the Authorization header'),
    role: checkedRole(
      roleArnOf(path),
      "the URL must be the AWS_CONTAINER_CREDENTIALS_FULL_URI of an AccessKey's Secret",
    ),
    sessionName: 'pod',
    seconds: undefined,
    policy: undefined,
  };
}

export function sessionJson({ accessKey, secretKey, sessionToken, expiresAt }: Session): string {
  return JSON.stringify({
    AccessKeyId: accessKey,
    SecretAccessKey: secretKey,
    Token: sessionToken,
    Expiration: timeOf(expiresAt),
  });
}

export const errorJson = ({ code, message }: StsError): string => JSON.stringify({ Code: code, Message: message });

/** These clients read no code, and try again by the status alone. */
export const containerStatusOf = ({ code, status }: StsError): number => (code === 'Throttling' ? 429 : status);
