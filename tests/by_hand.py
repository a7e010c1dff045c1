"""A host whose executor is the test, so that each attempt ends when and how the test says."""

from deciding import exchange

CONFIG = 'plugins = ({ name = "exec-simulated"; runs = "elsewhere"; }); plugin_timeout = "1h"; start_backoff = "1ms";\n'


class ByHand:
    def __init__(self, berth, config):
        self.berth = berth
        self.serve(config)

    def serve(self, config=None):
        if config is not None:
            self.berth.write("berth.cfg", CONFIG + config)
        self.berth.serve("--executor", "simulated", "-c", "berth.cfg")
        self.socket = self.berth.dealer()
        exchange(self.socket, "request.plugin.join", {"name": "exec-simulated", "kind": "executes"}, "reply.welcome")

    def restart(self):
        self.berth.kill()
        self.socket.close(0)
        self.serve()

    def submit(self, *args):
        return self.berth.submit(*args, "--", "true")[0]

    def admitted(self):
        """The jobs that hold quota once no round is left to run."""
        self.berth.until(lambda: not self.berth.status().get("deciding"), "the rounds to end")
        listed = self.berth.ask("request.job.list", {"states": ["provisioning", "running", "stopping"]})["jobs"]
        return [job["id"] for job in listed]

    def end(self, id, code=0, outcome=None, **more):
        """Ends the job's next or present attempt, and returns the nodes that it had."""
        job = self.berth.until(lambda: (job := self.berth.job(id))["state"] != "pending" and job, f"job {id} to start")
        outcome = outcome or ("failed" if code else "succeeded")
        report = {"job": id, "attempt": job["attempts"], "outcome": outcome, **more}
        exchange(self.socket, "request.job.report", {"reports": [{**report, "exit_code": code}]}, "reply.done")
        return [place["node"] for pods in job["pod_sets"] for place in pods.get("places", [])]


def cluster(nodes, cpus=1, queue=""):
    machines = ", ".join(f'{{ name = "n{n}"; capacity = "cpu={cpus}"; labels = "at=n{n}"; }}' for n in range(nodes))
    return f'nodes = ({machines}); queues = ({{ name = "default"; quota = "cpu={nodes * cpus}"; {queue} }});\n'
