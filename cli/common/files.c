/* Reads the files named by -c and -f. */
#include "base/terminal.h"
#include "cli/common/common.h"
#include "formats/config/config.h"
#include "formats/kubernetes/kubernetes.h"
#include "formats/tree/tree.h"

int cli_read_files(cli *self, const char *config, char **manifests) {
    if (config && input_read_config(self->input, config, self->err)) return -1;
    for (char **path = manifests; path && *path; path++)
        if (input_read_manifests(self->input, *path, self->err)) return -1;
    if (manifests && !self->input->has_content)
        return berth_fail(self->err, "%s: nothing was read: it has only an empty list", text_file_name(*manifests));
    if (input_finish(self->input, self->err)) return -1;
    terminal_warn(&self->input->warnings);
    self->input->warnings.count = 0;
    return 0;
}

char **cli_with_operands(cli *self, char **files) {
    berth_strings all = cli_strings(files);
    for (uint32_t i = 0; i < self->operands.count; i++) BERTH_PUSH(self->arena, all, self->operands.items[i]);
    BERTH_PUSH(self->arena, all, NULL);
    return (char **)all.items;
}

static berth_object *add(cli *self, berth_object_list *objects, berth_object_kind kind, const char *name) {
    berth_object *object = BERTH_ADD(self->arena, *objects);
    *object = (berth_object){.kind = kind, .name = name};
    return object;
}

berth_object_list cli_objects(cli *self) {
    const berth_config *config = &self->input->config;
    berth_object_list objects = {0};
    for (uint32_t i = 0; i < config->local_queues.count; i++) {
        const berth_local_queue *local = config->local_queues.items[i];
        add(self, &objects, BERTH_OBJECT_KIND_LOCAL_QUEUE, local->name)->namespace_ = local->namespace_;
    }
    for (uint32_t i = 0; i < config->queues.count; i++)
        add(self, &objects, BERTH_OBJECT_KIND_QUEUE, config->queues.items[i]->name);
    for (uint32_t i = 0; i < config->cohorts.count; i++)
        add(self, &objects, BERTH_OBJECT_KIND_COHORT, config->cohorts.items[i]->name);
    for (uint32_t i = 0; i < config->flavors.count; i++)
        add(self, &objects, BERTH_OBJECT_KIND_FLAVOR, config->flavors.items[i]->name);
    for (uint32_t i = 0; i < config->topologies.count; i++)
        add(self, &objects, BERTH_OBJECT_KIND_TOPOLOGY, config->topologies.items[i]->name);
    for (uint32_t i = 0; i < config->namespaces.count; i++)
        add(self, &objects, BERTH_OBJECT_KIND_NAMESPACE, config->namespaces.items[i]->name);
    for (uint32_t i = 0; i < config->priority_classes.count; i++)
        add(self, &objects, BERTH_OBJECT_KIND_PRIORITY_CLASS, config->priority_classes.items[i]->name);
    for (uint32_t i = 0; i < config->pod_priority_classes.count; i++)
        add(self, &objects, BERTH_OBJECT_KIND_POD_PRIORITY_CLASS, config->pod_priority_classes.items[i]->name);
    for (uint32_t i = 0; i < config->nodes.count; i++)
        add(self, &objects, BERTH_OBJECT_KIND_NODE, config->nodes.items[i]->name);
    return objects;
}
