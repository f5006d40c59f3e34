// PDFs in Chinese, Japanese and Korean need Adobe's character maps. They are a small part of `pdfjs-dist`, so the build
// copies them, with their licence, and users do not have to install the rest.
import { cpSync } from "node:fs";

cpSync(new URL("cmaps", import.meta.resolve("pdfjs-dist/package.json")), "dist/convert/cmaps", { recursive: true });
