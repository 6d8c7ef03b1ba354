// Draws two pixels from a texture, and prints them. It leaves the clean-up to the process's end.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include <vulkan/vulkan.h>

#include "shaders.hpp"

namespace quad = shaders::quad;
namespace vert = shaders::quad_vert;
namespace frag = shaders::quad_frag;

static VkDevice device;
static VkPhysicalDeviceMemoryProperties memories;

static void check(VkResult result) {
    if (result != VK_SUCCESS) {
        std::fprintf(stderr, "Vulkan failed with %d\n", result);
        std::exit(1);
    }
}

template <class Handle, class Info, class Create> static Handle make(Create create, const Info &info) {
    Handle handle;
    check(create(device, &info, nullptr, &handle));
    return handle;
}

static VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) || (memories.memoryTypes[type].propertyFlags & flags) != flags) type++;
    return make<VkDeviceMemory>(vkAllocateMemory, VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type});
}

template <class T> struct Mapped { VkBuffer buffer; T *value; };

template <class T> static Mapped<T> upload(const T &value, VkBufferUsageFlags usage) {
    auto buffer = make<VkBuffer>(vkCreateBuffer, VkBufferCreateInfo{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, sizeof value, usage});
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkDeviceMemory memory = allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    void *bytes;
    check(vkBindBufferMemory(device, buffer, memory, 0));
    check(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &bytes));
    return {buffer, static_cast<T *>(std::memcpy(bytes, &value, sizeof value))};
}

constexpr VkFormat FORMAT = VK_FORMAT_R8G8B8A8_UNORM;
constexpr VkImageSubresourceRange WHOLE{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
constexpr VkBufferImageCopy COPY{0, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, {}, {2, 1, 1}};

struct Image { VkImage image; VkImageView view; };

static Image image(VkImageUsageFlags usage) {
    auto image = make<VkImage>(vkCreateImage, VkImageCreateInfo{VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, nullptr, 0, VK_IMAGE_TYPE_2D, FORMAT,
        COPY.imageExtent, 1, 1, VK_SAMPLE_COUNT_1_BIT, VK_IMAGE_TILING_OPTIMAL, usage});
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, image, &needs);
    check(vkBindImageMemory(device, image, allocate(needs, 0), 0));
    return {image, make<VkImageView>(vkCreateImageView,
        VkImageViewCreateInfo{VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, nullptr, 0, image, VK_IMAGE_VIEW_TYPE_2D, FORMAT, {}, WHOLE})};
}

static VkPipelineShaderStageCreateInfo stage(const std::string &file, uint32_t flag, const char *name) {
    std::ifstream stream(SHADERS + file, std::ios::binary);
    std::vector<char> code(std::istreambuf_iterator<char>(stream), {});
    auto module = make<VkShaderModule>(vkCreateShaderModule,
        VkShaderModuleCreateInfo{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size(), reinterpret_cast<uint32_t *>(code.data())});
    return {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, VkShaderStageFlagBits(flag), module, name};
}

struct Pipeline { VkDescriptorSet set; VkPipelineLayout layout; VkPipeline pipeline; };

// This is where the generated tables become Vulkan's structs.
static Pipeline pipeline(VkRenderPass pass) {
    static_assert(quad::SET_COUNT == 1);
    std::vector<VkDescriptorSetLayoutBinding> bindings;
    std::vector<VkDescriptorPoolSize> sizes;
    std::vector<VkPushConstantRange> ranges;
    std::vector<VkVertexInputAttributeDescription> attributes;
    for (auto row : quad::BINDINGS) {
        bindings.push_back({row.binding, VkDescriptorType(row.type), row.count, row.stages});
        sizes.push_back({VkDescriptorType(row.type), row.count});
    }
    for (auto row : quad::PUSH_RANGES) ranges.push_back({row.stages, row.offset, row.size});
    for (auto row : vert::QUAD_VERT_INPUT_ATTRIBUTES) attributes.push_back({row.location, 0, VkFormat(row.format), row.offset});
    VkVertexInputBindingDescription vertices{0, sizeof(vert::QuadVertInput), VK_VERTEX_INPUT_RATE_VERTEX};

    Pipeline made;
    auto set_layout = make<VkDescriptorSetLayout>(vkCreateDescriptorSetLayout,
        VkDescriptorSetLayoutCreateInfo{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, quad::BINDING_COUNT, bindings.data()});
    auto pool = make<VkDescriptorPool>(vkCreateDescriptorPool,
        VkDescriptorPoolCreateInfo{VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, quad::BINDING_COUNT, sizes.data()});
    VkDescriptorSetAllocateInfo wanted{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool, 1, &set_layout};
    check(vkAllocateDescriptorSets(device, &wanted, &made.set));
    made.layout = make<VkPipelineLayout>(vkCreatePipelineLayout,
        VkPipelineLayoutCreateInfo{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, quad::PUSH_RANGE_COUNT, ranges.data()});

    VkPipelineShaderStageCreateInfo stages[] = {
        stage("quad.vert.spv", vert::entry_points::main::STAGE, vert::entry_points::main::NAME),
        stage("quad.frag.spv", frag::entry_points::main::STAGE, frag::entry_points::main::NAME),
    };
    VkPipelineVertexInputStateCreateInfo input{VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO, nullptr, 0, 1, &vertices,
        uint32_t(attributes.size()), attributes.data()};
    VkPipelineInputAssemblyStateCreateInfo assembly{VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO, nullptr, 0, VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
    VkViewport viewport{0, 0, 2, 1, 0, 1};
    VkRect2D scissor{{}, {2, 1}};
    VkPipelineViewportStateCreateInfo viewports{VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, nullptr, 0, 1, &viewport, 1, &scissor};
    VkPipelineRasterizationStateCreateInfo raster{VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO};
    raster.lineWidth = 1;
    VkPipelineMultisampleStateCreateInfo samples{VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, nullptr, 0, VK_SAMPLE_COUNT_1_BIT};
    VkPipelineColorBlendAttachmentState opaque{};
    opaque.colorWriteMask = 0xf;
    VkPipelineColorBlendStateCreateInfo blend{VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO, nullptr, 0, VK_FALSE, {}, 1, &opaque};
    VkGraphicsPipelineCreateInfo all{VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO, nullptr, 0, 2, stages, &input, &assembly, nullptr,
        &viewports, &raster, &samples, nullptr, &blend, nullptr, made.layout, pass};
    check(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &all, nullptr, &made.pipeline));
    return made;
}

static void open_device() {
    VkInstance instance;
    VkInstanceCreateInfo plain{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    check(vkCreateInstance(&plain, nullptr, &instance));
    uint32_t count = 1;
    VkPhysicalDevice adapter;
    if (vkEnumeratePhysicalDevices(instance, &count, &adapter) < 0 || count == 0) check(VK_ERROR_INCOMPATIBLE_DRIVER);
    vkGetPhysicalDeviceMemoryProperties(adapter, &memories);
    float priority = 1;
    VkDeviceQueueCreateInfo queue{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    VkDeviceCreateInfo wanted{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queue};
    check(vkCreateDevice(adapter, &wanted, nullptr, &device));
}

/// Waits for all earlier commands, and gives an image the general layout.
static void barrier(VkCommandBuffer commands, VkImage image, VkImageLayout old) {
    VkImageMemoryBarrier all{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
        VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT, old, VK_IMAGE_LAYOUT_GENERAL, 0, 0, image, WHOLE};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, nullptr, 0, nullptr, 1, &all);
}

int main() {
    open_device();
    VkAttachmentDescription attachment{0, FORMAT, VK_SAMPLE_COUNT_1_BIT, VK_ATTACHMENT_LOAD_OP_DONT_CARE, VK_ATTACHMENT_STORE_OP_STORE,
        VK_ATTACHMENT_LOAD_OP_DONT_CARE, VK_ATTACHMENT_STORE_OP_DONT_CARE, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL};
    VkAttachmentReference color{0, VK_IMAGE_LAYOUT_GENERAL};
    VkSubpassDescription subpass{0, VK_PIPELINE_BIND_POINT_GRAPHICS, 0, nullptr, 1, &color};
    auto pass = make<VkRenderPass>(vkCreateRenderPass, VkRenderPassCreateInfo{VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, nullptr, 0, 1, &attachment, 1, &subpass});
    Pipeline made = pipeline(pass);

    // The matrix and the array are padded in the buffer, and take plain values here.
    vert::view::Data view{glm::mat3(0.5f, 0, 0, 0, 0.5f, 0, 0.5f, 0.5f, 1), {0.2509f, 0.1255f}};
    auto uniforms = upload(view, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT);
    auto corners = upload(std::array<vert::QuadVertInput, 3>{{{{-1, -1}}, {{3, -1}}, {{-1, 3}}}}, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT);
    auto texels = upload(std::array<uint8_t, 8>{255, 0, 0, 255, 0, 0, 255, 255}, VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    auto pixels = upload(std::array<uint8_t, 8>{}, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    Image texture = image(VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
    Image target = image(VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
    VkDescriptorBufferInfo buffer{uniforms.buffer, 0, VK_WHOLE_SIZE};
    VkDescriptorImageInfo sampled{make<VkSampler>(vkCreateSampler, VkSamplerCreateInfo{VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO}), texture.view, VK_IMAGE_LAYOUT_GENERAL};
    VkWriteDescriptorSet writes[] = {
        {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, made.set, vert::view::BINDING, 0, 1, VkDescriptorType(vert::view::DESCRIPTOR_TYPE), nullptr, &buffer},
        {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, made.set, frag::image::BINDING, 0, 1, VkDescriptorType(frag::image::DESCRIPTOR_TYPE), &sampled},
    };
    vkUpdateDescriptorSets(device, 2, writes, 0, nullptr);

    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
        make<VkCommandPool>(vkCreateCommandPool, VkCommandPoolCreateInfo{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO}), VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkAllocateCommandBuffers(device, &one, &commands));
    check(vkBeginCommandBuffer(commands, &begin));
    barrier(commands, texture.image, VK_IMAGE_LAYOUT_UNDEFINED);
    vkCmdCopyBufferToImage(commands, texels.buffer, texture.image, VK_IMAGE_LAYOUT_GENERAL, 1, &COPY);
    barrier(commands, texture.image, VK_IMAGE_LAYOUT_GENERAL);
    VkRenderPassBeginInfo drawing{VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, nullptr, pass, make<VkFramebuffer>(vkCreateFramebuffer,
        VkFramebufferCreateInfo{VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, nullptr, 0, pass, 1, &target.view, 2, 1, 1}), {{}, {2, 1}}};
    VkDeviceSize start = 0;
    frag::push::Data push{};
    push.gain = 2;
    vkCmdBeginRenderPass(commands, &drawing, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, made.pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, made.layout, vert::view::GROUP, 1, &made.set, 0, nullptr);
    vkCmdPushConstants(commands, made.layout, frag::push::STAGES, frag::push::OFFSET, frag::push::SIZE, &push.gain);
    vkCmdBindVertexBuffers(commands, 0, 1, &corners.buffer, &start);
    vkCmdDraw(commands, 3, 1, 0, 0);
    vkCmdEndRenderPass(commands);
    barrier(commands, target.image, VK_IMAGE_LAYOUT_GENERAL);
    vkCmdCopyImageToBuffer(commands, target.image, VK_IMAGE_LAYOUT_GENERAL, pixels.buffer, 1, &COPY);
    VkMemoryBarrier to_host{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0, nullptr, 0, nullptr);
    check(vkEndCommandBuffer(commands));

    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkSubmitInfo submit{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands};
    check(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    check(vkQueueWaitIdle(queue));
    const auto &seen = *pixels.value;
    std::printf("left %d %d %d, right %d %d %d\n", seen[0], seen[1], seen[2], seen[4], seen[5], seen[6]);
}
