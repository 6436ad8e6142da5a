"""An OpenAI-compatible server on loopback, whose model is a function of the request."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def chat_server(answer):
    """`answer(body)` gives the text, `(text, finish_reason)`, or an HTTP status."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            said = answer(body)
            if isinstance(said, int):
                return self.send_error(said)
            text, reason = said if isinstance(said, tuple) else (said, "stop")
            chat = self.path == "/v1/chat/completions"
            choice = {"message": {"role": "assistant", "content": text}} if chat else {"text": text}
            content = json.dumps({"choices": [{**choice, "index": 0, "finish_reason": reason}]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/v1", requests=requests)
        finally:
            server.shutdown()
