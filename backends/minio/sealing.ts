import { createCipheriv, createDecipheriv, pbkdf2, randomBytes, type CipherGCMTypes } from 'node:crypto';
import { promisify } from 'node:util';
import { unexpectedReply } from '../../failures/classify.ts';
import { argon2Key } from './argon2.ts';

// MinIO's admin API encrypts bodies that hold secrets with the caller's secret key:
// salt | algorithm | nonce | fragments, each with its own tag.
const [SALT_BYTES, NONCE_BYTES, TAG_BYTES, FRAGMENT_BYTES] = [32, 8, 16, 16 * 1024];
const [ARGON2_AES, ARGON2_CHACHA, PBKDF2_AES] = [0, 1, 2];

async function deriveKey(algorithm: number, password: string, salt: Buffer): Promise<Buffer> {
  if (algorithm === PBKDF2_AES) return promisify(pbkdf2)(password, salt, 8192, 32, 'sha256');
  return argon2Key(password, salt);
}

/** Splits `data`, and gives each piece the nonce and associated data of its position. */
function* fragments(
  cipher: CipherGCMTypes,
  key: Buffer,
  nonce: Buffer,
  data: Buffer,
  size: number,
): Generator<[Buffer, Buffer, Buffer]> {
  const nonceAt = (counter: number): Buffer => {
    const whole = Buffer.concat([nonce, Buffer.alloc(4)]);
    whole.writeUInt32LE(counter, NONCE_BYTES);
    return whole;
  };
  const opening = createCipheriv(cipher, key, nonceAt(0), { authTagLength: TAG_BYTES });
  opening.final();
  const count = Math.max(1, Math.ceil(data.length / size));
  for (let index = 1; index <= count; index++) {
    const associated = Buffer.concat([Buffer.of(index === count ? 0x80 : 0), opening.getAuthTag()]);
    yield [data.subarray((index - 1) * size, index * size), nonceAt(index), associated];
  }
}

export async function seal(password: string, plain: Buffer): Promise<Buffer> {
  const [salt, nonce] = [randomBytes(SALT_BYTES), randomBytes(NONCE_BYTES)];
  const key = await deriveKey(PBKDF2_AES, password, salt);
  const parts: Buffer[] = [salt, Buffer.of(PBKDF2_AES), nonce];
  for (const [piece, pieceNonce, associated] of fragments('aes-256-gcm', key, nonce, plain, FRAGMENT_BYTES)) {
    const cipher = createCipheriv('aes-256-gcm', key, pieceNonce).setAAD(associated);
    parts.push(cipher.update(piece), cipher.final(), cipher.getAuthTag());
  }
  return Buffer.concat(parts);
}

const notSealed = (): Error => unexpectedReply('open a sealed reply');

export async function unseal(password: string, sealed: Buffer): Promise<Buffer> {
  const algorithm = sealed[SALT_BYTES] ?? ARGON2_AES;
  const start = SALT_BYTES + 1 + NONCE_BYTES;
  if (sealed.length < start + TAG_BYTES || algorithm > PBKDF2_AES) throw notSealed();
  const key = await deriveKey(algorithm, password, sealed.subarray(0, SALT_BYTES));
  const cipher = (algorithm === ARGON2_CHACHA ? 'chacha20-poly1305' : 'aes-256-gcm') as CipherGCMTypes;
  const nonce = sealed.subarray(SALT_BYTES + 1, start);
  const parts: Buffer[] = [];
  for (const [piece, pieceNonce, associated] of fragments(
    cipher,
    key,
    nonce,
    sealed.subarray(start),
    FRAGMENT_BYTES + TAG_BYTES,
  )) {
    const decipher = createDecipheriv(cipher, key, pieceNonce, { authTagLength: TAG_BYTES }).setAAD(associated);
    try {
      decipher.setAuthTag(piece.subarray(-TAG_BYTES));
      parts.push(decipher.update(piece.subarray(0, -TAG_BYTES)), decipher.final());
    } catch {
      throw notSealed();
    }
  }
  return Buffer.concat(parts);
}
