const WORD = /=\?UTF-8\?([BQ])\?([^?]*)\?=( (?==\?))?/gi;

function fromQuoted(text: string): Buffer {
  const byteOf = (_escape: string, hex: string): string => String.fromCharCode(parseInt(hex, 16));
  return Buffer.from(text.replaceAll('_', ' ').replace(/=([0-9A-F]{2})/gi, byteOf), 'latin1');
}

/** AWS, RustFS and later releases of MinIO give metadata that is not ASCII by RFC 2047, in either of its encodings. */
export function decodeWords(value: string): string {
  return value.replace(WORD, (_word, encoding: string, text: string) =>
    (encoding.toUpperCase() === 'B' ? Buffer.from(text, 'base64') : fromQuoted(text)).toString(),
  );
}
