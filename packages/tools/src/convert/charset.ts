/** As a browser does: by the byte-order mark, then the header, then what the document says of itself. */
export async function decodePage(bytes: Uint8Array, charset: string | undefined, isHtml = true): Promise<string> {
  const { default: sniff } = await import("html-encoding-sniffer");
  const options = { transportLayerEncodingLabel: charset, defaultEncoding: "UTF-8", ...(!isHtml && { xml: true }) };
  return new TextDecoder(sniff(bytes, options)).decode(bytes);
}
