"""Usage: WEBHOOK_SECRET=... python3 server.py deewan|nextpdf|standard PORT"""

import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from verify import deewan, nextpdf, standard

MAX_BODY = 2 * 1024 * 1024
verify = {"deewan": deewan, "nextpdf": nextpdf, "standard": standard}[sys.argv[1]]
secret = os.environ.get("WEBHOOK_SECRET") or sys.exit("set WEBHOOK_SECRET")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_BODY:
            self.send_error(413)
            return
        is_valid = verify(secret, self.headers, self.rfile.read(int(length)))
        self.send_response(204 if is_valid else 401)
        self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Receiver)
print(f"http://127.0.0.1:{server.server_port}/", flush=True)
server.serve_forever()
